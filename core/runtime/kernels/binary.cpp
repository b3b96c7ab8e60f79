// Functions of two elements, other than the four basic operations, and comparisons.

#include <algorithm>
#include <cmath>

#include "core/runtime/fixed_point.h"
#include "core/runtime/kernels/numbers.h"

namespace ql {
namespace {

using IntegerFunction = int64_t (*)(int64_t, int64_t);
using FloatFunction = std::function<Value(const Value&, const Value&)>;

FloatFunction vectorised(simd::Binary function) {
  return [=](const Value& a, const Value& b) { return broadcast_floats(function, a, b); };
}

FloatFunction one_by_one(float (*function)(float, float)) {
  return [=](const Value& a, const Value& b) { return broadcast_map<float>(a, b, function); };
}

/// Either function may be null, for an op that does not take such operands.
std::function<void(Call&)> binary_kernel(FloatFunction floats, IntegerFunction integers) {
  return [floats = std::move(floats), integers](Call& call) {
    const Value& a = call.input(0);
    const Value& b = call.input(1);
    const bool real = a.type() == DataType::FLOAT32;
    if (real ? !floats : !integers) unsupported("it does not take {}", type_name(a.type()));
    call.set_output(0, real ? floats(a, b) : combine_integers(a, b, integers));
  };
}

Value float_power(const Value& base, const Value& exponent) {
  // Layer normalisation squares, and the usual approximation of GELU cubes.
  if (exponent.size() == 1 && exponent.rank() <= base.rank()) {
    const float power = exponent.as<float>()[0];
    if (power == 2) return map_elements<float>(base, [](float x) { return x * x; });
    if (power == 3) return map_elements<float>(base, [](float x) { return x * x * x; });
  }
  return one_by_one([](float x, float y) { return std::pow(x, y); })(base, exponent);
}

int64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0) fail("it raises an integer to a negative power");
  int64_t result = 1;
  for (; exponent > 0; exponent /= 2, base = wrapping_product(base, base)) {
    if (exponent % 2 == 1) result = wrapping_product(result, base);
  }
  return result;
}

/// From the remainder with the dividend's sign to the one with the divisor's.
template <class T>
T with_sign_of(T divisor, T remainder) {
  return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}

int64_t integer_floor_mod(int64_t x, int64_t y) {
  if (y == 0) fail("it divides an integer by zero");
  return y == -1 ? 0 : with_sign_of(y, x % y);
}

int64_t integer_floor_div(int64_t x, int64_t y) {
  const bool exact = integer_floor_mod(x, y) == 0;
  return y == -1 ? wrapping_product(x, y) : x / y - (!exact && (x < 0) != (y < 0));
}

int64_t integer_squared_difference(int64_t x, int64_t y) {
  const auto difference = static_cast<uint64_t>(x) - y;
  return static_cast<int64_t>(difference * difference);
}

/// LiteRT compares quantized operands after rounding them to 1/256, whatever their scales.
Value as_compared(Call& call, int index) {
  const Tensor& tensor = call.input_tensor(index);
  Value stored = widened(call.stored_input(index));
  if (!tensor.is_quantized()) return stored;
  const auto multiplier = FixedMultiplier::of(single_scale(tensor));
  const int64_t zero_point = tensor.quantization.zero_points[0];
  return map_elements<int64_t>(
      stored, [=](int64_t level) { return multiplier.times((level - zero_point) * 256); });
}

template <class Relation>
void compare_elements(Call& call) {
  const Value a = as_compared(call, 0);
  const Value b = as_compared(call, 1);
  expect_same_type(a, b);
  with_type<float, int64_t>(
      a.type(), [&]<class T>(T) { call.set_output(0, broadcast_map<T>(a, b, Relation())); });
}

void add_all(Call& call) {
  Value sum = call.input(0);
  for (int i = 1; i < call.input_count(); ++i) {
    expect_shape(call.input_shape(i), sum.shape(), "inputs");
    sum = sum.type() == DataType::FLOAT32
              ? broadcast_floats(simd::Binary::kAdd, sum, call.input(i))
              : combine_integers(sum, call.input(i), wrapping_sum<int64_t>);
  }
  call.set_output(0, std::move(sum));
}

void add_comparisons(KernelTable& table) {
  table.add(OpCode::EQUAL, compare_elements<std::equal_to<>>);
  table.add(OpCode::NOT_EQUAL, compare_elements<std::not_equal_to<>>);
  table.add(OpCode::LESS, compare_elements<std::less<>>);
  table.add(OpCode::LESS_EQUAL, compare_elements<std::less_equal<>>);
  table.add(OpCode::GREATER, compare_elements<std::greater<>>);
  table.add(OpCode::GREATER_EQUAL, compare_elements<std::greater_equal<>>);
}

}  // namespace

void add_binary_kernels(KernelTable& table) {
  using enum schema::BuiltinOperator;
  using simd::Binary;
  const auto add = [&](std::initializer_list<OpCode> codes, const FloatFunction& floats,
                       IntegerFunction integers) {
    for (const OpCode code : codes) table.add(code, binary_kernel(floats, integers));
  };
  add({MAXIMUM, STABLEHLO_MAXIMUM}, vectorised(Binary::kMax),
      [](int64_t x, int64_t y) { return std::max(x, y); });
  add({MINIMUM, STABLEHLO_MINIMUM}, vectorised(Binary::kMin),
      [](int64_t x, int64_t y) { return std::min(x, y); });
  add({STABLEHLO_ADD}, vectorised(Binary::kAdd), wrapping_sum<int64_t>);
  add({STABLEHLO_MULTIPLY}, vectorised(Binary::kMul), wrapping_product<int64_t>);
  add({SQUARED_DIFFERENCE}, vectorised(Binary::kSquaredDifference), integer_squared_difference);
  add({POW}, float_power, integer_power);
  add({FLOOR_DIV},
      one_by_one([](float x, float y) { return static_cast<float>(std::floor(double{x} / y)); }),
      integer_floor_div);
  add({FLOOR_MOD}, one_by_one([](float x, float y) { return with_sign_of(y, std::fmod(x, y)); }),
      integer_floor_mod);
  add({ATAN2}, one_by_one([](float y, float x) { return std::atan2(y, x); }), nullptr);
  add({LOGICAL_AND, STABLEHLO_AND}, nullptr, [](int64_t x, int64_t y) { return x & y; });
  add({LOGICAL_OR}, nullptr, [](int64_t x, int64_t y) { return x | y; });
  add({BITWISE_XOR}, nullptr, [](int64_t x, int64_t y) { return x ^ y; });
  add({RIGHT_SHIFT}, nullptr,
      [](int64_t x, int64_t y) { return x >> std::clamp<int64_t>(y, 0, 63); });
  add({STABLEHLO_SHIFT_LEFT}, nullptr,
      [](int64_t x, int64_t y) { return y < 0 || y > 63 ? 0 : x << y; });
  table.add(ADD_N, add_all);
  add_comparisons(table);
}

}  // namespace ql
