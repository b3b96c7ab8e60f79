// Activation functions and softmax.

#include <cmath>

#include "core/runtime/kernel.h"
#include "core/runtime/kernels/broadcast.h"

namespace ql {
namespace {

using FloatLoop = std::function<void(std::span<const float> in, float* out)>;

void map_activation(Call& call, const FloatLoop& loop) {
  const Value& input = call.input(0);
  Value out(DataType::FLOAT32, input.shape());
  loop(input.as<float>(), out.writable<float>().data());
  call.set_output(0, std::move(out));
}

auto clamping_to(Bounds bounds) {
  return [bounds](Call& call) {
    map_activation(call, [bounds](auto in, float* out) { simd::clamp(in, bounds, out); });
  };
}

auto applying(simd::Unary function) {
  return [function](Call& call) {
    map_activation(call, [function](auto in, float* out) { simd::map(function, in, out); });
  };
}

void gelu(Call& call) {
  using enum simd::Unary;
  applying(call.options().flag("approximate") ? kGeluByTanh : kGelu)(call);
}

void elu(Call& call) {
  map_activation(call, [](std::span<const float> in, float* out) {
    for (const float x : in) *out++ = x < 0 ? std::expm1(x) : x;
  });
}

void leaky_relu(Call& call) {
  const Value alpha = Value::of<float>({}, {call.options().real("alpha")});
  call.set_output(0, broadcast_floats(simd::Binary::kPrelu, call.input(0), alpha));
}

void prelu(Call& call) {
  call.set_output(0, broadcast_floats(simd::Binary::kPrelu, call.input(0), call.input(1)));
}

void softmax_of_rows(Call& call, float beta, bool logarithm) {
  const Shape& shape = call.input_shape(0);
  if (shape.empty()) fail("its input is a scalar");
  map_activation(call, [&](std::span<const float> in, float* out) {
    for (size_t first = 0; first < in.size(); first += shape.back()) {
      simd::softmax(in.subspan(first, shape.back()), beta, logarithm, out + first);
    }
  });
}

}  // namespace

void add_activation_kernels(KernelTable& table) {
  table.add(OpCode::RELU, clamping_to({.low = 0}));
  table.add(OpCode::RELU6, clamping_to({0, 6}));
  table.add(OpCode::RELU_N1_TO_1, clamping_to({-1, 1}));
  table.add(OpCode::RELU_0_TO_1, clamping_to({0, 1}));
  table.add(OpCode::LOGISTIC, applying(simd::Unary::kLogistic));
  table.add(OpCode::TANH, applying(simd::Unary::kTanh));
  table.add(OpCode::HARD_SWISH, applying(simd::Unary::kHardSwish));
  table.add(OpCode::GELU, gelu);
  table.add(OpCode::ELU, elu);
  table.add(OpCode::LEAKY_RELU, leaky_relu);
  table.add(OpCode::PRELU, prelu);
  table.add(OpCode::SOFTMAX,
            [](Call& call) { softmax_of_rows(call, call.options().real("beta"), false); });
  table.add(OpCode::LOG_SOFTMAX, [](Call& call) { softmax_of_rows(call, 1, true); });
}

}  // namespace ql
