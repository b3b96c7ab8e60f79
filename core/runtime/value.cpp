#include "core/runtime/value.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "core/runtime/block_pool.h"
#include "core/support/text.h"

namespace ql {
namespace {

int64_t checked_element_count(const Shape& shape) {
  // Zero lengths count as one, so that no product of some of the lengths can overflow either.
  double most = 1;
  for (const int32_t length : shape) {
    if (length < 0) fail("a tensor would have a dimension of length {}", length);
    most *= std::max(length, 1);
  }
  if (most > Value::kMostBytes) fail("a tensor of shape {} is too large", format_shape(shape));
  return element_count(shape);
}

}  // namespace

DataType held_type(DataType declared) {
  using enum schema::TensorType;
  switch (declared) {
    case FLOAT16:
    case BFLOAT16:
    case FLOAT64: return FLOAT32;
    case INT2:
    case INT4: return INT8;
    case UINT4: return UINT8;
    case RESOURCE: return INT32;
    default: return declared;
  }
}

Value::Value(DataType type, Shape shape)
    : type_(held_type(type)),
      shape_(std::move(shape)),
      size_(checked_element_count(shape_)),
      element_bytes_(type_bits(type_) / 8) {
  if (element_bytes_ == 0) unsupported("{} tensors are not supported", type_name(type));
  const uint64_t bytes = size_ * element_bytes_;
  if (bytes > kMostBytes) {
    fail("a tensor would take {}; the limit is {}", format_bytes(bytes), format_bytes(kMostBytes));
  }
  storage_ = allocate_block(bytes + kSlackBytes);
}

Value Value::zeros(DataType type, Shape shape) {
  Value value(type, std::move(shape));
  std::memset(value.writable_bytes().data(), 0, value.bytes().size());
  return value;
}

Value Value::from_bytes(DataType type, Shape shape, std::span<const std::byte> bytes) {
  Value value(type, std::move(shape));
  if (bytes.size() != value.bytes().size()) {
    fail("{} bytes do not make a {} tensor of shape {}", bytes.size(), type_name(type),
         format_shape(value.shape()));
  }
  std::ranges::copy(bytes, value.writable_bytes().begin());
  return value;
}

std::vector<int64_t> Value::integers() const {
  std::vector<int64_t> result;
  with_type<int32_t, int64_t, int16_t, int8_t, uint8_t, uint16_t, uint32_t, uint64_t, bool>(
      type_, [&]<class T>(T) { result.assign(as<T>().begin(), as<T>().end()); });
  return result;
}

Value Value::reshaped(Shape shape) const {
  if (checked_element_count(shape) != size_) {
    fail("a tensor of shape {} cannot take the shape {}", format_shape(shape_),
         format_shape(shape));
  }
  Value result = *this;
  result.shape_ = std::move(shape);
  return result;
}

void Value::expect(DataType type) const {
  if (type != type_) {
    unsupported("it has {} values where {} is supported", type_name(type_), type_name(type));
  }
}

Shape to_shape(std::span<const int64_t> lengths) {
  for (const int64_t length : lengths) {
    if (length < 0 || length > std::numeric_limits<int32_t>::max()) {
      fail("a tensor would have a dimension of length {}", length);
    }
  }
  return {lengths.begin(), lengths.end()};
}

}  // namespace ql
