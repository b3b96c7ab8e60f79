// ADD, SUB, MUL and DIV.

#include <algorithm>
#include <cmath>

#include "core/runtime/fused_activation.h"
#include "core/runtime/kernel.h"
#include "core/runtime/kernels/broadcast.h"

namespace ql {
namespace {

using simd::Binary;

/// Modulo 2^64; division truncates.
int64_t integer_arithmetic(Binary function, int64_t x, int64_t y) {
  const auto a = static_cast<uint64_t>(x);
  const auto b = static_cast<uint64_t>(y);
  switch (function) {
    case Binary::kAdd: return static_cast<int64_t>(a + b);
    case Binary::kSub: return static_cast<int64_t>(a - b);
    case Binary::kMul: return static_cast<int64_t>(a * b);
    default:
      if (y == 0) fail("it divides an integer by zero");
      return y == -1 ? static_cast<int64_t>(-a) : x / y;
  }
}

std::complex<float> complex_arithmetic(Binary function, std::complex<float> x,
                                       std::complex<float> y) {
  switch (function) {
    case Binary::kAdd: return x + y;
    case Binary::kSub: return x - y;
    case Binary::kMul: return x * y;
    default: return x / y;
  }
}

Value arithmetic_result(Binary function, const Value& a, const Value& b, Bounds bounds) {
  if (a.type() == DataType::FLOAT32) return broadcast_floats(function, a, b, bounds);
  if (a.type() == DataType::COMPLEX64) {
    return broadcast_map<std::complex<float>>(
        a, b, [function](auto x, auto y) { return complex_arithmetic(function, x, y); });
  }
  const int64_t low = std::isinf(bounds.low) ? INT64_MIN : static_cast<int64_t>(bounds.low);
  const int64_t high = std::isinf(bounds.high) ? INT64_MAX : static_cast<int64_t>(bounds.high);
  Value result;
  with_type<int32_t, int64_t, int16_t, int8_t, uint8_t, uint32_t>(a.type(), [&]<class T>(T) {
    result = broadcast_map<T>(a, b, [&](T x, T y) {
      const auto wrapped = static_cast<T>(integer_arithmetic(function, x, y));
      return static_cast<T>(std::clamp<int64_t>(wrapped, low, high));
    });
  });
  return result;
}

auto arithmetic_kernel(Binary function) {
  return [function](Call& call) {
    const Bounds bounds = bounds_of(fused_activation(call.options()));
    call.set_output(0, arithmetic_result(function, call.input(0), call.input(1), bounds));
  };
}

}  // namespace

void add_arithmetic_kernels(KernelTable& table) {
  table.add(OpCode::ADD, arithmetic_kernel(Binary::kAdd));
  table.add(OpCode::SUB, arithmetic_kernel(Binary::kSub));
  table.add(OpCode::MUL, arithmetic_kernel(Binary::kMul));
  table.add(OpCode::DIV, arithmetic_kernel(Binary::kDiv));
}

}  // namespace ql
