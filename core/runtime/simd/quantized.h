#pragma once

#include <cstdint>
#include <span>

#include "core/runtime/value.h"

// Vector loops over quantized values. T is int8_t, uint8_t, int16_t or int32_t.

namespace ql::simd {

/// round(x / scale) + zero_point within [low, high]; halves go away from zero, NaN goes to `low`.
template <class T>
void quantize(std::span<const float> real, float scale, float zero_point, int32_t low, int32_t high,
              T* out);

template <class T>
void dequantize(std::span<const T> stored, float scale, float zero_point, float* out);

/// Each of the integers of `stored` minus `offset`, as `type`: INT16 or INT32.
Value widen(const Value& stored, int32_t offset, DataType type);

/// Rows of 32-bit sums on their way to an output. Each pointer to the parameters of channels
/// starts with the first column's, and may be read for Value::kSlackBytes past the last.
struct Requantization {
  const int32_t* sums = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  /// Each sum gains its column's offset, and loses its row's sum times its column's zero point.
  /// `row_sums` is null when all zero points are zero.
  const int32_t* offsets = nullptr;
  const int32_t* row_sums = nullptr;
  const int32_t* weight_zero_points = nullptr;
  /// Either the real multipliers, or their fixed-point form; see Rounding in integer_layer.h.
  const double* multipliers = nullptr;
  const int32_t* significands = nullptr;
  const int32_t* exponents = nullptr;
  int32_t zero_point = 0;
  int32_t low = 0;
  int32_t high = 0;
  DataType out_type = DataType::INT8;
  void* out = nullptr;
  int64_t out_stride = 0;
};

void requantize(const Requantization& block);

}  // namespace ql::simd
