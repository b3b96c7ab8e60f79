#pragma once

#include <cstdint>
#include <span>

// Vector loops that summarise floats.

namespace ql::simd {

/// Takes `values` as rows as wide as `lows`, of which the last may be short, and widens each
/// column's range to hold its finite values. Returns whether all values were finite.
bool widen_column_ranges(std::span<const float> values, std::span<float> lows,
                         std::span<float> highs);

struct PairSums {
  double a_squared = 0;
  double b_squared = 0;
  double difference_squared = 0;
  double largest_difference = 0;
};

/// Pieces are summed in single precision, so a sum is not finite if a square is not.
PairSums pair_sums(std::span<const float> a, const float* b);

}  // namespace ql::simd
