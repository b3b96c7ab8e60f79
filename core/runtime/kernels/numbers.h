#pragma once

#include <array>
#include <cstring>

#include "core/runtime/kernel.h"
#include "core/runtime/kernels/broadcast.h"

// Computing on values of any type. Integers and booleans are widened to int64 and narrowed again,
// so that a kernel exists twice, not once for each type.

namespace ql {

/// As C++ converts, except that floats beyond an integer type saturate and NaN becomes zero.
Value converted(const Value& value, DataType type);
/// Floats as they are; integers and booleans as int64.
Value widened(const Value& value);

/// Throws unless both have the same type.
void expect_same_type(const Value& a, const Value& b);
/// Throws unless it has that shape; `role` is "bias" or the like.
void expect_shape(const Shape& shape, const Shape& wanted, const char* role);
/// Its one scale. Throws unless it has exactly one, and that is positive.
float single_scale(const Tensor& tensor);
/// An operand that must have one element.
const Value& single_input(Call& call, int index);
int64_t integer_input(Call& call, int index);
/// An operand that must have `count` integers.
std::vector<int64_t> integers_input(Call& call, int index, int64_t count);
/// Sets an output of whichever integer type the model declares.
void set_integers(Call& call, int index, Shape shape, const std::vector<int64_t>& values);

/// Modulo 2^64 for integers, where signed overflow would be undefined.
template <class T>
T wrapping_sum(T a, T b) {
  if constexpr (std::is_integral_v<T>) return static_cast<T>(static_cast<uint64_t>(a) + b);
  return a + b;
}
template <class T>
T wrapping_product(T a, T b) {
  if constexpr (std::is_integral_v<T>) return static_cast<T>(static_cast<uint64_t>(a) * b);
  return a * b;
}

/// out[i] = element(i). Blocks of a fixed length are what compilers vectorise at -O2.
template <class T, class Element>
void generate_blocks(std::span<T> out, Element element) {
  std::array<T, 16> block;
  size_t first = 0;
  for (; first + block.size() <= out.size(); first += block.size()) {
    for (size_t i = 0; i < block.size(); ++i) block[i] = element(first + i);
    std::memcpy(&out[first], block.data(), sizeof(block));
  }
  for (; first < out.size(); ++first) out[first] = element(first);
}

/// `function(x)` of each element of type T; it decides the type of the result.
template <class T, class Function>
Value map_elements(const Value& value, Function function) {
  using Result = decltype(function(T()));
  Value out(type_of<Result>(), value.shape());
  const T* in = value.as<T>().data();
  generate_blocks(out.writable<Result>(), [=](size_t i) { return function(in[i]); });
  return out;
}

/// `function` of each pair of integers or booleans, in their own type again.
Value combine_integers(const Value& a, const Value& b, int64_t (*function)(int64_t, int64_t));

}  // namespace ql
