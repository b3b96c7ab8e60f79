#include "core/runtime/conversion.h"

#include <bit>
#include <cmath>

#include "core/model/constants.h"
#include "core/numeric/half.h"
#include "core/numeric/packing.h"
#include "core/runtime/simd/quantized.h"

namespace ql {
namespace {

/// Calls `work(first, count, scale, zero_point)` for each run of elements that share parameters.
template <class Work>
void for_each_scale(const Tensor& tensor, const Value& value, Work work) {
  const Quantization& parameters = tensor.quantization;
  if (parameters.blocks) unsupported("only constants can be quantized by blocks");
  if (const auto problem = quantization_problem(tensor)) fail("'{}': {}", tensor.name, *problem);
  int64_t run = value.size();
  if (parameters.per_channel()) {
    const int axis = tensor.shape.size() == 1 ? 0 : parameters.axis;
    if (axis >= value.rank() || value.shape()[axis] != std::ssize(parameters.scales)) {
      fail("'{}': its scales do not fit the shape {}", tensor.name, format_shape(value.shape()));
    }
    run = element_count(std::span(value.shape()).subspan(axis + 1));
  }
  for (int64_t first = 0; first < value.size(); first += run) {
    const size_t channel = first / run % parameters.scales.size();
    const int64_t zero_point = parameters.zero_points[channel % parameters.zero_points.size()];
    work(first, run, parameters.scales[channel], static_cast<float>(zero_point));
  }
}

Value quantized(const Value& real, const Tensor& tensor) {
  Value stored(tensor.type, real.shape());
  const IntegerRange range = range_of(tensor.type);
  with_type<int8_t, uint8_t, int16_t, int32_t>(stored.type(), [&]<class T>(T) {
    for_each_scale(tensor, real, [&](int64_t first, int64_t count, float scale, float zero_point) {
      simd::quantize(real.as<float>().subspan(first, count), scale, zero_point,
                     static_cast<int32_t>(range.min), static_cast<int32_t>(range.max),
                     stored.writable<T>().data() + first);
    });
  });
  return stored;
}

float nearest_bfloat16(float value) {
  if (std::isnan(value)) return value;
  const auto bits = std::bit_cast<uint32_t>(value);
  return from_bfloat16(static_cast<uint16_t>((bits + 0x7FFF + (bits >> 16 & 1)) >> 16));
}

Value rounded_to_16_bits(const Value& real, DataType type) {
  Value rounded = real.clone();
  for (float& x : rounded.writable<float>()) {
    x = type == DataType::FLOAT16 ? from_float16(to_float16(x)) : nearest_bfloat16(x);
  }
  return rounded;
}

}  // namespace

IntegerRange range_of(DataType type) {
  const int bits = type_bits(type);
  if (!is_integer(type) || bits > 32) unsupported("nothing is quantized to {}", type_name(type));
  const int64_t levels = int64_t{1} << bits;
  return is_signed_integer(type) ? IntegerRange{-levels / 2, levels / 2 - 1}
                                 : IntegerRange{0, levels - 1};
}

bool holds_reals(const Tensor& tensor) {
  return held_type(tensor.type) == DataType::FLOAT32 || tensor.is_quantized();
}

Value to_real(const Value& stored, const Tensor& tensor) {
  if (!stored || !tensor.is_quantized() || stored.type() == DataType::FLOAT32) return stored;
  Value real(DataType::FLOAT32, stored.shape());
  with_type<int8_t, uint8_t, int16_t, int32_t>(stored.type(), [&]<class T>(T) {
    for_each_scale(tensor, real, [&](int64_t first, int64_t count, float scale, float zero_point) {
      simd::dequantize(stored.as<T>().subspan(first, count), scale, zero_point,
                       real.writable<float>().data() + first);
    });
  });
  return real;
}

Value to_stored(Value value, const Tensor& tensor) {
  if (value.type() == DataType::FLOAT32) {
    if (tensor.is_quantized()) return quantized(value, tensor);
    if (tensor.type == DataType::FLOAT16 || tensor.type == DataType::BFLOAT16) {
      return rounded_to_16_bits(value, tensor.type);
    }
  }
  if (value.type() != held_type(tensor.type)) {
    unsupported("'{}' is declared as {} but gets {} values", tensor.name, type_name(tensor.type),
                type_name(value.type()));
  }
  return value;
}

Value load_stored(const Model& model, TensorRef constant) {
  const Tensor& tensor = model.tensor(constant);
  Value value(tensor.type, tensor.shape);
  if (value.size() == 0) return value;
  const int bits = type_bits(tensor.type);
  if (value.type() == DataType::FLOAT32) {
    real_data(model, constant).read(0, value.writable_bytes());
  } else if (bits > 0 && bits < 8) {
    unpack_bits(dense_data(model, constant).read_all(), bits, is_signed_integer(tensor.type),
                {reinterpret_cast<int8_t*>(value.writable_bytes().data()), value.bytes().size()});
  } else {
    dense_data(model, constant).read(0, value.writable_bytes());
  }
  if (value.type() == DataType::BOOL) {
    for (std::byte& flag : value.writable_bytes()) flag = std::byte{flag != std::byte{0}};
  }
  return value;
}

Value load_real(const Model& model, TensorRef constant) {
  const Tensor& tensor = model.tensor(constant);
  if (!tensor.is_quantized()) return load_stored(model, constant);
  Value value(DataType::FLOAT32, tensor.shape);
  if (value.size() > 0) real_data(model, constant).read(0, value.writable_bytes());
  return value;
}

Value stored_zeros(const Tensor& tensor, Shape shape) {
  if (!tensor.is_quantized()) return Value::zeros(tensor.type, std::move(shape));
  return quantized(Value::zeros(DataType::FLOAT32, std::move(shape)), tensor);
}

Value limited(Value value, const Subgraph& graph, TensorId tensor) {
  const auto found = graph.limits.find(tensor);
  if (found == graph.limits.end() || !value || value.type() != DataType::FLOAT32) return value;
  const auto& [ranges, steps] = found->second;
  const std::span<const float> real = value.as<float>();
  Value result(DataType::FLOAT32, value.shape());
  const std::span<float> out = result.writable<float>();
  if (steps > 0) {
    const Grid grid = {-(steps + 1) / 2, steps / 2};
    const auto [scale, zero_point] = fit_range(ranges.front(), grid, false, 1e-30F);
    Value levels(DataType::INT16, value.shape());
    simd::quantize(real, scale, static_cast<float>(zero_point), grid.min, grid.max,
                   levels.writable<int16_t>().data());
    simd::dequantize(levels.as<int16_t>(), scale, static_cast<float>(zero_point), out.data());
    return result;
  }
  for (size_t i = 0, channel = 0; i < real.size(); ++i) {
    out[i] = std::min(std::max(real[i], ranges[channel].min), ranges[channel].max);
    channel = channel + 1 == ranges.size() ? 0 : channel + 1;
  }
  return result;
}

}  // namespace ql
