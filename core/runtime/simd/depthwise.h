#pragma once

#include <cstdint>
#include <span>

#include "core/runtime/simd/bounds.h"

namespace ql::simd {

/// One position of a depthwise filter: where its pixel lies from the window's origin, and its
/// weights, both in elements.
struct Tap {
  int64_t input = 0;
  int64_t weights = 0;
};

/// Neighbouring output pixels that use the same taps. `origin` is where the first one's window
/// starts in `input`; it is negative inside the padding.
template <class T>
struct DepthwiseRun {
  const T* input = nullptr;
  int64_t origin = 0;
  int64_t pixel_stride = 0;
  int64_t pixels = 0;
  int64_t channels = 0;
  std::span<const Tap> taps;
  /// Like `input`, these two lie in Values, whose slack is read.
  const T* weights = nullptr;
  const T* bias = nullptr;
  T* out = nullptr;
};

void depthwise(const DepthwiseRun<float>& run, Bounds bounds);
/// The sums are modulo 2^32.
void depthwise(const DepthwiseRun<int32_t>& run);

}  // namespace ql::simd
