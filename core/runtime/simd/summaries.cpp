#include "core/runtime/simd/summaries.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/numeric/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/runtime/simd/summaries.cpp"
#include <hwy/foreach_target.h>

#include "core/numeric/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ql::simd::HWY_NAMESPACE {

/// Widens the ranges by `kRows` rows, and returns zero in each lane that saw only finite values.
template <int kRows>
HWY_INLINE Floats widen_by_rows(const float* rows, int64_t width, float* lows, float* highs) {
  Floats poison = hn::Zero(kFloats);
  for (int64_t next = 0; next < width; next += kLanes) {
    // The last vector overlaps the one before it.
    const int64_t c = std::min(next, width - kLanes);
    Floats low = hn::LoadU(kFloats, lows + c);
    Floats high = hn::LoadU(kFloats, highs + c);
#pragma GCC unroll 4
    for (int r = 0; r < kRows; ++r) {
      const Floats x = hn::LoadU(kFloats, rows + r * width + c);
      const Floats nan_unless_finite = hn::Sub(x, x);
      const Floats finite = hn::Add(x, nan_unless_finite);
      poison = hn::Or(poison, nan_unless_finite);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
      // x86 returns the second operand for NaN.
      low = hn::Min(finite, low);
      high = hn::Max(finite, high);
#else
      low = hn::IfThenElse(hn::Lt(finite, low), finite, low);
      high = hn::IfThenElse(hn::Gt(finite, high), finite, high);
#endif
    }
    hn::StoreU(low, kFloats, lows + c);
    hn::StoreU(high, kFloats, highs + c);
  }
  return poison;
}

bool widen_columns(std::span<const float> values, std::span<float> lows, std::span<float> highs) {
  const int64_t width = std::ssize(lows);
  const int64_t size = std::ssize(values);
  Floats poison = hn::Zero(kFloats);
  int64_t done = 0;
  for (; width >= kLanes && done + 4 * width <= size; done += 4 * width) {
    poison = hn::Or(poison, widen_by_rows<4>(&values[done], width, lows.data(), highs.data()));
  }
  for (; width >= kLanes && done + width <= size; done += width) {
    poison = hn::Or(poison, widen_by_rows<1>(&values[done], width, lows.data(), highs.data()));
  }
  bool all_finite = hn::AllTrue(kFloats, hn::Eq(poison, hn::Zero(kFloats)));
  for (; done < size; ++done) {
    const float x = values[done];
    all_finite &= std::isfinite(x);
    if (!std::isfinite(x)) continue;
    lows[done % width] = std::min(lows[done % width], x);
    highs[done % width] = std::max(highs[done % width], x);
  }
  return all_finite;
}

PairSums sum_pairs(std::span<const float> a, const float* b) {
  constexpr int64_t kPiece = 1024;
  PairSums sums;
  Floats largest = hn::Zero(kFloats);
  for (int64_t first = 0, size = std::ssize(a); first < size; first += kPiece) {
    Floats a_squared = hn::Zero(kFloats);
    Floats b_squared = a_squared;
    Floats difference_squared = a_squared;
    for (int64_t i = first, last = std::min(size, first + kPiece); i < last; i += kLanes) {
      const Floats x = load_lanes(kFloats, a.data() + i, size - i);
      const Floats y = load_lanes(kFloats, b + i, size - i);
      const Floats difference = hn::Sub(x, y);
      a_squared = hn::MulAdd(x, x, a_squared);
      b_squared = hn::MulAdd(y, y, b_squared);
      difference_squared = hn::MulAdd(difference, difference, difference_squared);
      largest = hn::Max(largest, hn::Abs(difference));
    }
    sums.a_squared += hn::GetLane(hn::SumOfLanes(kFloats, a_squared));
    sums.b_squared += hn::GetLane(hn::SumOfLanes(kFloats, b_squared));
    sums.difference_squared += hn::GetLane(hn::SumOfLanes(kFloats, difference_squared));
  }
  sums.largest_difference = hn::GetLane(hn::MaxOfLanes(kFloats, largest));
  return sums;
}

}  // namespace ql::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ql::simd {

HWY_EXPORT(widen_columns);
HWY_EXPORT(sum_pairs);

bool widen_column_ranges(std::span<const float> values, std::span<float> lows,
                         std::span<float> highs) {
  return HWY_DYNAMIC_DISPATCH(widen_columns)(values, lows, highs);
}

PairSums pair_sums(std::span<const float> a, const float* b) {
  return HWY_DYNAMIC_DISPATCH(sum_pairs)(a, b);
}

}  // namespace ql::simd
#endif
