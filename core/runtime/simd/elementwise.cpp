#include "core/runtime/simd/elementwise.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/numeric/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/runtime/simd/elementwise.cpp"
#include <hwy/foreach_target.h>

#include "core/numeric/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ql::simd::HWY_NAMESPACE {

HWY_INLINE Floats all(float value) { return hn::Set(kFloats, value); }

/// Horner's rule; the constant term comes first.
template <class... Rest>
HWY_INLINE Floats polynomial(Floats x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return all(first);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, all(first));
  }
}

/// (e^x - 1) / x by its Taylor series, to float precision for |x| <= ln(2) / 2.
HWY_INLINE Floats exp_quotient(Floats x) {
  return polynomial(x, 1.0F, 1.0F / 2, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720, 1.0F / 5040);
}

/// Highway's own Exp neither overflows to infinity nor keeps NaN. Denormal results become zero.
HWY_INLINE Floats exponential(Floats x) {
  constexpr float kSmallest = -87.3F;
  constexpr float kLn2High = 0.693359375F;
  constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);
  const Floats bounded = clamped(x, all(kSmallest), all(89.0F));
  const Floats octaves = hn::Round(hn::Mul(bounded, all(std::numbers::log2e_v<float>)));
  const Floats rest =
      hn::NegMulAdd(octaves, all(kLn2Low), hn::NegMulAdd(octaves, all(kLn2High), bounded));
  // 2^octaves in two factors, because 2^128 is not a float.
  const Ints whole = hn::ConvertTo(kInts, octaves);
  const Ints half = hn::ShiftRight<1>(whole);
  const auto power = [](Ints n) HWY_ATTR {
    return hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::Add(n, hn::Set(kInts, 127))));
  };
  const Floats mantissa = hn::MulAdd(exp_quotient(rest), rest, all(1));
  const Floats result = hn::Mul(hn::Mul(mantissa, power(half)), power(hn::Sub(whole, half)));
  return hn::IfThenZeroElse(hn::Lt(x, all(kSmallest)), result);
}

HWY_INLINE Floats logistic(Floats x) {
  return hn::Div(all(1), hn::Add(all(1), exponential(hn::Neg(x))));
}

HWY_INLINE Floats hyperbolic_tangent(Floats x) {
  const Floats y = clamped(hn::Add(x, x), all(-40), all(40));
  // Near zero, subtracting one from e^y would cancel all its digits.
  const Floats grown = hn::IfThenElse(hn::Lt(hn::Abs(y), all(0.34F)), hn::Mul(y, exp_quotient(y)),
                                      hn::Sub(exponential(y), all(1)));
  return hn::Div(grown, hn::Add(grown, all(2)));
}

/// x times the normal distribution at x; erfc is Abramowitz and Stegun's 7.1.26, good to 1.5e-7.
HWY_INLINE Floats gelu(Floats x) {
  const Floats z = hn::Mul(hn::Abs(x), all(std::numbers::sqrt2_v<float> / 2));
  const Floats t = hn::Div(all(1), hn::MulAdd(z, all(0.3275911F), all(1)));
  const Floats series =
      polynomial(t, 0.0F, 0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F);
  const Floats tail = hn::Mul(hn::Mul(series, all(0.5F)), exponential(hn::Neg(hn::Mul(z, z))));
  return hn::Mul(x, hn::IfThenElse(hn::Lt(x, all(0)), tail, hn::Sub(all(1), tail)));
}

HWY_INLINE Floats gelu_by_tanh(Floats x) {
  // (1 + tanh(u)) / 2 is logistic(2u), and u is sqrt(2 / pi) * (x + 0.044715 x^3).
  constexpr float kSlope = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  return hn::Mul(x, logistic(hn::Mul(x, polynomial(hn::Mul(x, x), kSlope, kSlope * 0.044715F))));
}

HWY_INLINE Floats hard_swish(Floats x) {
  return hn::Mul(hn::Mul(x, all(1.0F / 6)), clamped(hn::Add(x, all(3)), all(0), all(6)));
}

template <class Function>
HWY_INLINE void map_each(std::span<const float> in, float* out, Function function) {
  for (int64_t i = 0, size = std::ssize(in); i < size; i += kLanes) {
    store_lanes(function(load_lanes(kFloats, in.data() + i, size - i)), kFloats, out + i, size - i);
  }
}

void clamp_all(std::span<const float> in, Bounds bounds, float* out) {
  map_each(in, out,
           [bounds](Floats x) HWY_ATTR { return clamped(x, all(bounds.low), all(bounds.high)); });
}

void map_all(Unary function, std::span<const float> in, float* out) {
  switch (function) {
    case Unary::kExp: return map_each(in, out, exponential);
    case Unary::kLogistic: return map_each(in, out, logistic);
    case Unary::kTanh: return map_each(in, out, hyperbolic_tangent);
    case Unary::kHardSwish: return map_each(in, out, hard_swish);
    case Unary::kGelu: return map_each(in, out, gelu);
    case Unary::kGeluByTanh: return map_each(in, out, gelu_by_tanh);
  }
}

template <Binary kFunction>
void combine_each(Stream a, Stream b, Bounds bounds, std::span<float> out) {
  const Floats first_a = all(*a.values);
  const Floats first_b = all(*b.values);
  const Floats low = all(bounds.low);
  const Floats high = all(bounds.high);
  for (int64_t i = 0, size = std::ssize(out); i < size; i += kLanes) {
    Floats x = a.advances ? load_lanes(kFloats, a.values + i, size - i) : first_a;
    const Floats y = b.advances ? load_lanes(kFloats, b.values + i, size - i) : first_b;
    switch (kFunction) {
      case Binary::kAdd: x = hn::Add(x, y); break;
      case Binary::kSub: x = hn::Sub(x, y); break;
      case Binary::kMul: x = hn::Mul(x, y); break;
      case Binary::kDiv: x = hn::Div(x, y); break;
      case Binary::kMax: x = hn::Max(x, y); break;
      case Binary::kMin: x = hn::Min(x, y); break;
      case Binary::kSquaredDifference: x = hn::Mul(hn::Sub(x, y), hn::Sub(x, y)); break;
      case Binary::kPrelu: x = hn::IfThenElse(hn::Lt(x, all(0)), hn::Mul(x, y), x); break;
    }
    store_lanes(clamped(x, low, high), kFloats, out.data() + i, size - i);
  }
}

void combine_all(Binary function, Stream a, Stream b, Bounds bounds, std::span<float> out) {
  using enum Binary;
  if (out.empty()) return;
  switch (function) {
    case kAdd: return combine_each<kAdd>(a, b, bounds, out);
    case kSub: return combine_each<kSub>(a, b, bounds, out);
    case kMul: return combine_each<kMul>(a, b, bounds, out);
    case kDiv: return combine_each<kDiv>(a, b, bounds, out);
    case kMax: return combine_each<kMax>(a, b, bounds, out);
    case kMin: return combine_each<kMin>(a, b, bounds, out);
    case kSquaredDifference: return combine_each<kSquaredDifference>(a, b, bounds, out);
    case kPrelu: return combine_each<kPrelu>(a, b, bounds, out);
  }
}

void interpolate_all(const float* a, const float* b, float fraction, std::span<float> out) {
  for (int64_t i = 0, size = std::ssize(out); i < size; i += kLanes) {
    const Floats from = load_lanes(kFloats, a + i, size - i);
    const Floats distance = hn::Sub(load_lanes(kFloats, b + i, size - i), from);
    store_lanes(hn::MulAdd(distance, all(fraction), from), kFloats, out.data() + i, size - i);
  }
}

float sum_all(std::span<const float> in) {
  // Long rows are added in pieces, so that small values are not lost against a large total.
  constexpr int64_t kPiece = 1024;
  double total = 0;
  for (int64_t first = 0, size = std::ssize(in); first < size; first += kPiece) {
    Floats partial = all(0);
    for (int64_t i = first; i < std::min(size, first + kPiece); i += kLanes) {
      partial = hn::Add(partial, load_lanes(kFloats, in.data() + i, size - i));
    }
    total += hn::GetLane(hn::SumOfLanes(kFloats, partial));
  }
  return static_cast<float>(total);
}

float largest_of(std::span<const float> in) {
  Floats lanes = all(in.front());
  size_t i = 0;
  for (; i + kLanes <= in.size(); i += kLanes) lanes = hn::Max(lanes, hn::LoadU(kFloats, &in[i]));
  float largest = hn::GetLane(hn::MaxOfLanes(kFloats, lanes));
  for (; i < in.size(); ++i) largest = std::max(largest, in[i]);
  return largest;
}

void softmax_row(std::span<const float> in, float beta, bool logarithm, float* out) {
  if (in.empty()) return;
  const float largest = largest_of(in);
  const auto shifted = [=](Floats x)
                           HWY_ATTR { return hn::Mul(hn::Sub(x, all(largest)), all(beta)); };
  map_each(in, out, [=](Floats x) HWY_ATTR { return exponential(shifted(x)); });
  const float total = sum_all({out, in.size()});
  if (logarithm) {
    const float log_total = std::log(total);
    map_each(in, out, [=](Floats x) HWY_ATTR { return hn::Sub(shifted(x), all(log_total)); });
  } else {
    map_each({out, in.size()}, out, [=](Floats x) HWY_ATTR { return hn::Mul(x, all(1 / total)); });
  }
}

}  // namespace ql::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ql::simd {

HWY_EXPORT(clamp_all);
HWY_EXPORT(map_all);
HWY_EXPORT(combine_all);
HWY_EXPORT(interpolate_all);
HWY_EXPORT(sum_all);
HWY_EXPORT(softmax_row);

void clamp(std::span<const float> in, Bounds bounds, float* out) {
  HWY_DYNAMIC_DISPATCH(clamp_all)(in, bounds, out);
}

void map(Unary function, std::span<const float> in, float* out) {
  HWY_DYNAMIC_DISPATCH(map_all)(function, in, out);
}

void combine(Binary function, Stream a, Stream b, Bounds bounds, std::span<float> out) {
  HWY_DYNAMIC_DISPATCH(combine_all)(function, a, b, bounds, out);
}

void interpolate(const float* a, const float* b, float fraction, std::span<float> out) {
  HWY_DYNAMIC_DISPATCH(interpolate_all)(a, b, fraction, out);
}

float sum(std::span<const float> in) { return HWY_DYNAMIC_DISPATCH(sum_all)(in); }

void softmax(std::span<const float> in, float beta, bool logarithm, float* out) {
  HWY_DYNAMIC_DISPATCH(softmax_row)(in, beta, logarithm, out);
}

}  // namespace ql::simd
#endif
