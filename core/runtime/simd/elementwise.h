#pragma once

#include <cstdint>
#include <span>

#include "core/runtime/simd/bounds.h"

// Vector loops over floats. `out` may be an input, but may not overlap one otherwise.

namespace ql::simd {

enum class Unary { kExp, kLogistic, kTanh, kHardSwish, kGelu, kGeluByTanh };
enum class Binary { kAdd, kSub, kMul, kDiv, kMax, kMin, kSquaredDifference, kPrelu };

/// One side of a binary op: consecutive values, or the same one throughout.
struct Stream {
  const float* values = nullptr;
  bool advances = true;
};

void clamp(std::span<const float> in, Bounds bounds, float* out);
void map(Unary function, std::span<const float> in, float* out);
void combine(Binary function, Stream a, Stream b, Bounds bounds, std::span<float> out);
/// a + (b - a) * fraction.
void interpolate(const float* a, const float* b, float fraction, std::span<float> out);
float sum(std::span<const float> in);
/// softmax(beta * in), or its logarithm.
void softmax(std::span<const float> in, float beta, bool logarithm, float* out);

}  // namespace ql::simd
