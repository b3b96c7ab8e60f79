#include "core/runtime/simd/quantized.h"

#include <algorithm>
#include <cmath>

#include "core/numeric/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/runtime/simd/quantized.cpp"
#include <hwy/foreach_target.h>

#include "core/numeric/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ql::simd::HWY_NAMESPACE {

template <class T>
void quantize_as(std::span<const float> real, float scale, float zero_point, int32_t low,
                 int32_t high, T* out) {
  // The largest float below 2^31, and the largest below a half.
  constexpr float kLargestInt = 2147483520.0F;
  const Floats almost_half = hn::Set(kFloats, 0.49999997F);
  const Floats divisor = hn::Set(kFloats, scale);
  const Floats offset = hn::Set(kFloats, zero_point);
  const Floats least = hn::Set(kFloats, static_cast<float>(low));
  const Floats most = hn::Set(kFloats, std::min(static_cast<float>(high), kLargestInt));
  for (int64_t i = 0, size = std::ssize(real); i < size; i += kLanes) {
    const Floats x = hn::Div(load_lanes(kFloats, real.data() + i, size - i), divisor);
    const Floats level = hn::Add(hn::Trunc(hn::Add(x, hn::CopySignToAbs(almost_half, x))), offset);
    const Floats bounded = hn::Min(hn::IfThenElse(hn::Gt(level, least), level, least), most);
    store_narrowed(hn::ConvertTo(kInts, bounded), out + i, size - i);
  }
}

template <class T>
void dequantize_as(const T* stored, int64_t size, float scale, float zero_point, float* out) {
  const Floats factor = hn::Set(kFloats, scale);
  const Floats offset = hn::Set(kFloats, zero_point);
  for (int64_t i = 0; i < size; i += kLanes) {
    const Floats level = hn::ConvertTo(kFloats, load_widened(stored + i, size - i));
    store_lanes(hn::Mul(hn::Sub(level, offset), factor), kFloats, out + i, size - i);
  }
}

/// (x * significand + 2^30) >> 31 in each lane.
HWY_INLINE Ints doubled_high_half(Ints x, Ints significand) {
#if HWY_TARGET == HWY_SCALAR
  const int64_t product = int64_t{hn::GetLane(x)} * hn::GetLane(significand);
  return hn::Set(kInts, static_cast<int32_t>((product + (1 << 30)) >> 31));
#else
  const hn::ScalableTag<uint64_t> pairs;
  const auto rounded_even = [pairs](Ints a, Ints b) HWY_ATTR {
    return hn::Add(hn::BitCast(pairs, hn::MulEven(a, b)), hn::Set(pairs, 1 << 30));
  };
  const auto odd = rounded_even(hn::DupOdd(x), hn::DupOdd(significand));
  return hn::OddEven(hn::BitCast(kInts, hn::ShiftLeft<1>(odd)),
                     hn::BitCast(kInts, hn::ShiftRight<31>(rounded_even(x, significand))));
#endif
}

HWY_INLINE Ints scaled_in_fixed_point(Ints x, Ints significand, Ints exponent) {
  const Ints zero = hn::Zero(kInts);
  const Ints one = hn::Set(kInts, 1);
  const Ints right = hn::Max(hn::Neg(exponent), zero);
  const Ints product = doubled_high_half(hn::Shl(x, hn::Max(exponent, zero)), significand);
  const Ints mask = hn::Sub(hn::Shl(one, right), one);
  const Ints half = hn::Sub(hn::ShiftRight<1>(mask), hn::ShiftRight<31>(product));
  const auto rounds_up = hn::Gt(hn::And(product, mask), half);
  return hn::Sub(hn::Shr(product, right), hn::VecFromMask(kInts, rounds_up));
}

HWY_INLINE Ints scaled_exactly(Ints x, const double* multipliers) {
  // Far outside every output type, yet safe to add a zero point to.
  constexpr double kFar = 1 << 30;
  int32_t lanes[kLanes];
  hn::StoreU(x, kInts, lanes);
#if HWY_HAVE_FLOAT64
  const hn::ScalableTag<double> doubles;
  const hn::Rebind<int32_t, decltype(doubles)> half;
  const auto almost_half = hn::Set(doubles, 0.49999999999999994);
  for (int64_t i = 0; i < kLanes; i += hn::MaxLanes(doubles)) {
    auto y = hn::Mul(hn::PromoteTo(doubles, hn::LoadU(half, lanes + i)),
                     hn::LoadU(doubles, multipliers + i));
    y = hn::Min(hn::Max(y, hn::Set(doubles, -kFar)), hn::Set(doubles, kFar));
    hn::StoreU(hn::DemoteTo(half, hn::Add(y, hn::CopySignToAbs(almost_half, y))), half, lanes + i);
  }
#else
  for (int64_t i = 0; i < kLanes; ++i) {
    lanes[i] = static_cast<int32_t>(std::clamp(std::round(lanes[i] * multipliers[i]), -kFar, kFar));
  }
#endif
  return hn::LoadU(kInts, lanes);
}

template <class T, bool kExact>
void requantize_as(const Requantization block) {
  const Ints low = hn::Set(kInts, block.low - block.zero_point);
  const Ints high = hn::Set(kInts, block.high - block.zero_point);
  const Ints zero_point = hn::Set(kInts, block.zero_point);
  for (int64_t c = 0; c < block.columns; c += kLanes) {
    const Ints offsets = hn::LoadU(kInts, block.offsets + c);
    const Ints weight_zero_points = hn::LoadU(kInts, block.weight_zero_points + c);
    const Ints significands = kExact ? hn::Zero(kInts) : hn::LoadU(kInts, block.significands + c);
    const Ints exponents = kExact ? hn::Zero(kInts) : hn::LoadU(kInts, block.exponents + c);
    const int64_t count = block.columns - c;
    for (int64_t row = 0; row < block.rows; ++row) {
      Ints x = hn::Add(load_lanes(kInts, block.sums + row * block.columns + c, count), offsets);
      if (block.row_sums != nullptr) {
        x = hn::Sub(x, hn::Mul(hn::Set(kInts, block.row_sums[row]), weight_zero_points));
      }
      x = kExact ? scaled_exactly(x, block.multipliers + c)
                 : scaled_in_fixed_point(x, significands, exponents);
      store_narrowed(hn::Add(hn::Min(hn::Max(x, low), high), zero_point),
                     static_cast<T*>(block.out) + row * block.out_stride + c, count);
    }
  }
}

template <class From, class To>
void widen_as(std::span<const From> from, int32_t offset, To* to) {
  for (int64_t i = 0, size = std::ssize(from); i < size; i += kLanes) {
    const Ints x = hn::Sub(load_widened(from.data() + i, size - i), hn::Set(kInts, offset));
    store_narrowed(x, to + i, size - i);
  }
}

// Highway dispatches functions, not templates, so the type travels as a value.

void quantize_any(std::span<const float> real, float scale, float zero_point, int32_t low,
                  int32_t high, DataType type, void* out) {
  with_type<int8_t, uint8_t, int16_t, int32_t>(type, [&]<class T>(T) {
    quantize_as(real, scale, zero_point, low, high, static_cast<T*>(out));
  });
}

void dequantize_any(DataType type, const void* stored, int64_t size, float scale, float zero_point,
                    float* out) {
  with_type<int8_t, uint8_t, int16_t, int32_t>(type, [&]<class T>(T) {
    dequantize_as(static_cast<const T*>(stored), size, scale, zero_point, out);
  });
}

void requantize_any(const Requantization& block) {
  with_type<int8_t, uint8_t, int16_t>(block.out_type, [&]<class T>(T) {
    block.multipliers != nullptr ? requantize_as<T, true>(block) : requantize_as<T, false>(block);
  });
}

void widen_any(const Value& stored, int32_t offset, Value& wide) {
  with_type<int8_t, uint8_t, int16_t>(stored.type(), [&]<class From>(From) {
    with_type<int16_t, int32_t>(wide.type(), [&]<class To>(To) {
      widen_as(stored.as<From>(), offset, wide.writable<To>().data());
    });
  });
}

}  // namespace ql::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ql::simd {

HWY_EXPORT(quantize_any);
HWY_EXPORT(dequantize_any);
HWY_EXPORT(requantize_any);
HWY_EXPORT(widen_any);

void requantize(const Requantization& block) { HWY_DYNAMIC_DISPATCH(requantize_any)(block); }

Value widen(const Value& stored, int32_t offset, DataType type) {
  if (stored.type() == type && offset == 0) return stored;
  Value wide(type, stored.shape());
  HWY_DYNAMIC_DISPATCH(widen_any)(stored, offset, wide);
  return wide;
}

template <class T>
void quantize(std::span<const float> real, float scale, float zero_point, int32_t low, int32_t high,
              T* out) {
  HWY_DYNAMIC_DISPATCH(quantize_any)(real, scale, zero_point, low, high, type_of<T>(), out);
}

template <class T>
void dequantize(std::span<const T> stored, float scale, float zero_point, float* out) {
  HWY_DYNAMIC_DISPATCH(dequantize_any)
  (type_of<T>(), stored.data(), std::ssize(stored), scale, zero_point, out);
}

template void quantize(std::span<const float>, float, float, int32_t, int32_t, int8_t*);
template void quantize(std::span<const float>, float, float, int32_t, int32_t, uint8_t*);
template void quantize(std::span<const float>, float, float, int32_t, int32_t, int16_t*);
template void quantize(std::span<const float>, float, float, int32_t, int32_t, int32_t*);
template void dequantize(std::span<const int8_t>, float, float, float*);
template void dequantize(std::span<const uint8_t>, float, float, float*);
template void dequantize(std::span<const int16_t>, float, float, float*);
template void dequantize(std::span<const int32_t>, float, float, float*);

}  // namespace ql::simd
#endif
