#include "core/runtime/simd/depthwise.h"

#include "core/numeric/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/runtime/simd/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "core/numeric/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ql::simd::HWY_NAMESPACE {

/// Several pixels at once share each load of weights and hide each other's latency.
template <int kPixels, class T>
HWY_INLINE void filter_pixels(const DepthwiseRun<T> run, int64_t pixel, Bounds bounds) {
  constexpr hn::ScalableTag<T> kTag;
  constexpr bool kFloat = std::is_same_v<T, float>;
  for (int64_t channel = 0; channel < run.channels; channel += kLanes) {
    hn::Vec<hn::ScalableTag<T>> sums[kPixels];
#pragma GCC unroll 8
    for (auto& sum : sums) sum = hn::LoadU(kTag, run.bias + channel);
    for (const Tap& tap : run.taps) {
      const auto weights = hn::LoadU(kTag, run.weights + tap.weights + channel);
      const T* input = run.input + (run.origin + pixel * run.pixel_stride + tap.input + channel);
#pragma GCC unroll 8
      for (int p = 0; p < kPixels; ++p) {
        const auto x = hn::LoadU(kTag, input + p * run.pixel_stride);
        if constexpr (kFloat) {
          sums[p] = hn::MulAdd(x, weights, sums[p]);
        } else {
          sums[p] = hn::Add(hn::Mul(x, weights), sums[p]);
        }
      }
    }
    if constexpr (kFloat) {
#pragma GCC unroll 8
      for (auto& sum : sums) {
        sum = clamped(sum, hn::Set(kTag, bounds.low), hn::Set(kTag, bounds.high));
      }
    }
    T* out = run.out + pixel * run.channels + channel;
    T spill[kPixels * kLanes];
    const int64_t count = run.channels - channel;
#pragma GCC unroll 8
    for (int p = 0; p < kPixels; ++p) {
      hn::StoreU(sums[p], kTag, count >= kLanes ? out + p * run.channels : spill + p * kLanes);
    }
    for (int p = 0; p < kPixels && count < kLanes; ++p) {
      std::memcpy(out + p * run.channels, spill + p * kLanes, count * sizeof(T));
    }
  }
}

template <class T>
HWY_INLINE void filter_run(const DepthwiseRun<T>& run, Bounds bounds) {
  constexpr int kGroup = 4;
  if (run.pixels < kGroup) {
    for (int64_t pixel = 0; pixel < run.pixels; ++pixel) filter_pixels<1>(run, pixel, bounds);
    return;
  }
  // The last group overlaps the one before it.
  for (int64_t pixel = 0; pixel < run.pixels; pixel += kGroup) {
    filter_pixels<kGroup>(run, std::min(pixel, run.pixels - kGroup), bounds);
  }
}

void filter_floats(const DepthwiseRun<float>& run, Bounds bounds) { filter_run(run, bounds); }
void filter_integers(const DepthwiseRun<int32_t>& run) { filter_run(run, {}); }

}  // namespace ql::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ql::simd {

HWY_EXPORT(filter_floats);
HWY_EXPORT(filter_integers);

void depthwise(const DepthwiseRun<float>& run, Bounds bounds) {
  HWY_DYNAMIC_DISPATCH(filter_floats)(run, bounds);
}

void depthwise(const DepthwiseRun<int32_t>& run) { HWY_DYNAMIC_DISPATCH(filter_integers)(run); }

}  // namespace ql::simd
#endif
