#include "core/runtime/kernels/numbers.h"

#include <cmath>
#include <limits>

namespace ql {
namespace {

template <class T>
T truncated(float x) {
  using Limits = std::numeric_limits<T>;
  if (std::is_same_v<T, bool>) return x != 0;
  if (std::isnan(x)) return 0;
  if (x >= static_cast<float>(Limits::max())) return Limits::max();
  return x <= static_cast<float>(Limits::min()) ? Limits::min() : static_cast<T>(x);
}

}  // namespace

Value converted(const Value& value, DataType type) {
  using enum schema::TensorType;
  using Complex = std::complex<float>;
  const DataType from = value.type();
  const DataType to = held_type(type);
  if (from == to) return value;
  if (from == COMPLEX64) {
    return converted(map_elements<Complex>(value, [](Complex z) { return z.real(); }), to);
  }
  if (to == COMPLEX64) {
    return map_elements<float>(converted(value, FLOAT32), [](float x) { return Complex(x); });
  }
  if (from != FLOAT32 && from != INT64) {
    return converted(Value::of(value.shape(), value.integers()), to);
  }
  if (to == FLOAT32) {
    return map_elements<int64_t>(value, [](int64_t x) { return static_cast<float>(x); });
  }
  Value out(to, value.shape());
  with_type<int32_t, int64_t, bool, int8_t, uint8_t, int16_t, uint16_t, uint32_t, uint64_t>(
      to, [&]<class T>(T) {
        T* next = out.writable<T>().data();
        if (from == FLOAT32) {
          for (const float x : value.as<float>()) *next++ = truncated<T>(x);
        } else {
          for (const int64_t x : value.as<int64_t>()) *next++ = static_cast<T>(x);
        }
      });
  return out;
}

Value widened(const Value& value) {
  if (value.type() == DataType::COMPLEX64 || value.type() == DataType::UINT64) {
    unsupported("{} values are not supported here", type_name(value.type()));
  }
  return value.type() == DataType::FLOAT32 ? value : converted(value, DataType::INT64);
}

void expect_same_type(const Value& a, const Value& b) {
  if (a.type() != b.type()) {
    fail("it mixes {} and {} values", type_name(a.type()), type_name(b.type()));
  }
}

void expect_shape(const Shape& shape, const Shape& wanted, const char* role) {
  if (shape != wanted) {
    fail("its {} must have the shape {}, not {}", role, format_shape(wanted), format_shape(shape));
  }
}

float single_scale(const Tensor& tensor) {
  const Quantization& parameters = tensor.quantization;
  if (parameters.scales.size() != 1 || parameters.zero_points.size() != 1 ||
      !(parameters.scales[0] > 0) || std::abs(double(parameters.zero_points[0])) > 1 << 15) {
    fail("'{}' must have one positive scale and one zero point", tensor.name);
  }
  return parameters.scales[0];
}

const Value& single_input(Call& call, int index) {
  const Value& value = call.input(index);
  if (value.size() != 1) fail("its input {} must be one value, not {}", index, value.size());
  return value;
}

int64_t integer_input(Call& call, int index) { return single_input(call, index).integers()[0]; }

std::vector<int64_t> integers_input(Call& call, int index, int64_t count) {
  const Value& value = call.input(index);
  if (value.size() != count) {
    fail("its input {} must have {} values, not {}", index, count, value.size());
  }
  return value.integers();
}

void set_integers(Call& call, int index, Shape shape, const std::vector<int64_t>& values) {
  call.set_output(index,
                  converted(Value::of(std::move(shape), values), call.output_tensor(index).type));
}

Value combine_integers(const Value& a, const Value& b, int64_t (*function)(int64_t, int64_t)) {
  expect_same_type(a, b);
  return converted(broadcast_map<int64_t>(widened(a), widened(b), function), a.type());
}

}  // namespace ql
