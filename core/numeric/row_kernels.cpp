#include "core/numeric/row_kernels.h"

#include "core/numeric/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/numeric/row_kernels.cpp"
#include <hwy/foreach_target.h>

#include "core/numeric/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ql::simd::HWY_NAMESPACE {

void add_rows_in_lanes(std::span<float> out, const float* rows, int64_t stride,
                       std::span<const float> factors) {
  // Four sums at once hide the latency of an addition.
  constexpr int64_t kSums = 4;
  const int64_t size = std::ssize(out);
  int64_t i = 0;
  for (; i + kSums * kLanes <= size; i += kSums * kLanes) {
    Floats sums[kSums];
#pragma GCC unroll 4
    for (int64_t s = 0; s < kSums; ++s) sums[s] = hn::LoadU(kFloats, &out[i + s * kLanes]);
    const float* row = rows + i;
    for (const float factor : factors) {
#pragma GCC unroll 4
      for (int64_t s = 0; s < kSums; ++s) {
        sums[s] =
            hn::MulAdd(hn::Set(kFloats, factor), hn::LoadU(kFloats, row + s * kLanes), sums[s]);
      }
      row += stride;
    }
#pragma GCC unroll 4
    for (int64_t s = 0; s < kSums; ++s) hn::StoreU(sums[s], kFloats, &out[i + s * kLanes]);
  }
  for (; i < size; i += kLanes) {
    Floats sum = load_lanes(kFloats, &out[i], size - i);
    for (int64_t j = 0; j < std::ssize(factors); ++j) {
      sum = hn::MulAdd(hn::Set(kFloats, factors[j]),
                       load_lanes(kFloats, rows + j * stride + i, size - i), sum);
    }
    store_lanes(sum, kFloats, &out[i], size - i);
  }
}

void round_step_in_lanes(const RoundingStep& step) {
  const Floats pivot = hn::Set(kFloats, step.pivot);
  const Floats inverse = hn::Set(kFloats, 1 / step.pivot);
  for (int64_t i = 0; i < step.lanes; i += kLanes) {
    const int64_t count = step.lanes - i;
    const auto load = [&](const float* from)
                          HWY_ATTR { return load_lanes(kFloats, from + i, count); };
    const Floats weights = load(step.weights);
    const Floats pending = load(step.pending);
    const Floats scales = load(step.scales);
    const Floats wanted = hn::Div(hn::MulAdd(pending, inverse, weights), scales);
    const Floats integers = hn::Round(clamped(wanted, load(step.lows), load(step.highs)));
    const Floats errors = hn::NegMulAdd(integers, scales, weights);
    const Floats left = hn::MulAdd(pivot, errors, pending);
    store_lanes(integers, kFloats, step.integers + i, count);
    store_lanes(errors, kFloats, step.errors + i, count);
    store_lanes(hn::MulAdd(left, left, load(step.losses)), kFloats, step.losses + i, count);
  }
}

}  // namespace ql::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ql {
namespace simd {

HWY_EXPORT(add_rows_in_lanes);
HWY_EXPORT(round_step_in_lanes);

}  // namespace simd

void add_rows(std::span<float> out, const float* rows, int64_t stride,
              std::span<const float> factors) {
  using namespace simd;
  HWY_DYNAMIC_DISPATCH(add_rows_in_lanes)(out, rows, stride, factors);
}

void round_step(const RoundingStep& step) {
  using namespace simd;
  HWY_DYNAMIC_DISPATCH(round_step_in_lanes)(step);
}

}  // namespace ql
#endif
