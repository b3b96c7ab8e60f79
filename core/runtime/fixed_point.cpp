#include "core/runtime/fixed_point.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/support/error.h"

namespace ql {
namespace {

/// The largest 16-bit number stands for one where no bits are before the point.
constexpr int32_t kAlmostOne = INT16_MAX;

int32_t saturated_16(int64_t x) {
  return static_cast<int32_t>(std::clamp<int64_t>(x, INT16_MIN, INT16_MAX));
}

int32_t product_16(int64_t a, int64_t b) { return saturated_16((a * b + (1 << 14)) >> 15); }

int32_t constant_16(double real, int fraction_bits = 15) {
  return static_cast<int32_t>(std::lround(std::ldexp(real, fraction_bits)));
}

/// e^x for x <= 0: a Taylor series around -1/8 for the last quarter, and a factor for each bit
/// of the rest.
int32_t exp_of_negative(int32_t x, int integer_bits) {
  static const std::array kFactors = [] {
    std::array<int32_t, 8> factors{};
    for (int i = 0; i < 8; ++i) factors[i] = constant_16(std::exp(-std::ldexp(1.0, i - 3)));
    return factors;
  }();
  if (x == 0) return kAlmostOne;
  const int32_t quarter = 1 << (13 - integer_bits);
  const int32_t last = (x & (quarter - 1)) - quarter;
  const int32_t d = last * (1 << integer_bits) + (1 << 12);
  const int32_t d2 = product_16(d, d);
  const int64_t high_terms = shift_rounding_away(product_16(d2, d2), 2) + product_16(d2, d);
  const int64_t terms =
      d + shift_rounding_away(product_16(high_terms, constant_16(1.0 / 3)) + d2, 1);
  int32_t result = saturated_16(kFactors[0] + product_16(kFactors[0], terms));
  const int32_t quarters = (last - x) / quarter;
  if (quarters >> 7 != 0) return 0;
  for (int bit = 0; bit < 7; ++bit) {
    if ((quarters >> bit & 1) != 0) result = product_16(result, kFactors[bit + 1]);
  }
  return result;
}

/// 2 / (1 + x) for x in [0, 1], with two bits before the point: three steps of Newton's division.
int32_t two_over_one_plus(int32_t x) {
  const int32_t divisor = (x + kAlmostOne + 1) / 2;
  int32_t estimate = constant_16(48.0 / 17, 13) + product_16(divisor, constant_16(-32.0 / 17, 13));
  for (int step = 0; step < 3; ++step) {
    estimate += 4 * product_16(estimate, (1 << 13) - product_16(divisor, estimate));
  }
  return estimate;
}

}  // namespace

int64_t shift_rounding_away(int64_t x, int shift) {
  const int64_t half = (int64_t{1} << shift) / 2;
  return x >= 0 ? (x + half) >> shift : -((half - x) >> shift);
}

FixedMultiplier FixedMultiplier::of(double real) {
  if (!(real >= 0 && real < 0x1p30)) fail("its scales would need the multiplier {}", real);
  int exponent = 0;
  int64_t significand = std::llround(std::frexp(real, &exponent) * 0x1p31);
  if (significand == int64_t{1} << 31) {
    significand /= 2;
    ++exponent;
  }
  if (exponent < -31) return {};
  return {static_cast<int32_t>(significand), exponent};
}

int64_t FixedMultiplier::times(int64_t x) const {
  const int64_t raised = static_cast<int32_t>(x << std::max(exponent, 0));
  return shift_rounding_away((raised * significand + (1 << 30)) >> 31, std::max(-exponent, 0));
}

int32_t fixed_tanh(int32_t x, int integer_bits) {
  if (x == 0) return 0;
  const int32_t decay = exp_of_negative(-std::abs(x), integer_bits + 1);
  const int32_t magnitude = saturated_16(4 * (two_over_one_plus(decay) - (1 << 13)));
  return x < 0 ? -magnitude : magnitude;
}

int32_t fixed_logistic(int32_t x) {
  if (x == 0) return 1 << 14;
  const int32_t upper = saturated_16(2 * two_over_one_plus(exp_of_negative(-std::abs(x), 3)));
  return x < 0 ? kAlmostOne - upper : upper;
}

}  // namespace ql
