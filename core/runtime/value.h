#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/model/data_type.h"
#include "core/support/error.h"

namespace ql {

/// A form that may be sound but that we have no kernel for. Calibration goes on without the op.
class Unsupported : public Error {
 public:
  using Error::Error;
};

template <class... Args>
[[noreturn]] void unsupported(fmt::format_string<Args...> format, Args&&... args) {
  throw Unsupported(fmt::vformat(format, fmt::make_format_args(args...)));
}

/// The type in which a running model holds a tensor: every real floating-point type is FLOAT32,
/// 4-bit and 2-bit integers take a byte each, and a resource is its INT32 number.
DataType held_type(DataType declared);

template <class T>
constexpr DataType type_of() {
  using enum schema::TensorType;
  if constexpr (std::is_same_v<T, float>) return FLOAT32;
  if constexpr (std::is_same_v<T, bool>) return BOOL;
  if constexpr (std::is_same_v<T, std::complex<float>>) return COMPLEX64;
  constexpr bool kSigned = std::is_signed_v<T>;
  if constexpr (sizeof(T) == 1) return kSigned ? INT8 : UINT8;
  if constexpr (sizeof(T) == 2) return kSigned ? INT16 : UINT16;
  if constexpr (sizeof(T) == 4) return kSigned ? INT32 : UINT32;
  return std::is_floating_point_v<T> ? FLOAT64 : kSigned ? INT64 : UINT64;
}

/// The contents of a tensor in a running model, dense and row-major. Copies share their elements,
/// so only the code that allocated a value may write to it, and only before handing it on.
class Value {
 public:
  static constexpr int64_t kMostBytes = int64_t{1} << 33;
  /// Vector code may read, never write, this far past the last element.
  static constexpr size_t kSlackBytes = 128;

  /// No value: an operand that is left out, or a tensor that was not computed.
  Value() = default;
  /// Uninitialised elements of held_type(type). Throws for a negative or absurd size.
  Value(DataType type, Shape shape);
  static Value zeros(DataType type, Shape shape);
  static Value from_bytes(DataType type, Shape shape, std::span<const std::byte> bytes);
  template <class T>
  static Value of(Shape shape, const std::vector<T>& values) {  // NOLINT(performance-*): it moves
    return from_bytes(type_of<T>(), std::move(shape), std::as_bytes(std::span(values)));
  }

  explicit operator bool() const { return storage_ != nullptr; }
  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  int64_t size() const { return size_; }
  size_t element_bytes() const { return element_bytes_; }

  std::span<const std::byte> bytes() const { return {storage_.get(), size_ * element_bytes_}; }
  std::span<std::byte> writable_bytes() { return {storage_.get(), size_ * element_bytes_}; }

  /// These throw Unsupported unless the elements are of type T.
  template <class T>
  std::span<const T> as() const {
    expect(type_of<T>());
    return {reinterpret_cast<const T*>(storage_.get()), static_cast<size_t>(size_)};
  }
  template <class T>
  std::span<T> writable() {
    expect(type_of<T>());
    return {reinterpret_cast<T*>(storage_.get()), static_cast<size_t>(size_)};
  }

  /// The elements of any integer or boolean type: axes, sizes, indices.
  std::vector<int64_t> integers() const;
  /// The same elements, not copied. Throws unless `shape` has as many.
  Value reshaped(Shape shape) const;
  /// A copy that may be written to.
  Value clone() const { return from_bytes(type_, shape_, bytes()); }

 private:
  void expect(DataType type) const;

  DataType type_ = DataType::FLOAT32;
  Shape shape_;
  int64_t size_ = 0;
  size_t element_bytes_ = 0;
  std::shared_ptr<std::byte> storage_;
};

/// Calls `work(T())` with the one of `Types` that `type` names; throws Unsupported if none does.
template <class... Types, class Work>
void with_type(DataType type, Work&& work) {
  if (!((type == type_of<Types>() && (work(Types()), true)) || ...)) {
    unsupported("{} values are not supported here", type_name(type));
  }
}

/// Lengths computed at run time as a shape. Throws if one is negative or too large.
Shape to_shape(std::span<const int64_t> lengths);

}  // namespace ql
