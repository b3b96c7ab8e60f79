#pragma once

#include <cstdint>

// The integer arithmetic of LiteRT's quantized kernels, rounding for rounding.

namespace ql {

/// x / 2^shift with halves rounded away from zero.
int64_t shift_rounding_away(int64_t x, int shift);

/// A real factor as significand * 2^(exponent - 31).
struct FixedMultiplier {
  int32_t significand = 0;
  int32_t exponent = 0;

  /// Throws unless 0 <= real < 2^30.
  static FixedMultiplier of(double real);
  /// Rounded after the product and after the shift. `x` wraps around at 32 bits.
  int64_t times(int64_t x) const;
};

/// From a 16-bit number with `integer_bits` bits before its point (0 to 6) to one with none.
int32_t fixed_tanh(int32_t x, int integer_bits);
/// The same, from one with three.
int32_t fixed_logistic(int32_t x);

}  // namespace ql
