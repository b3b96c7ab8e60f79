#include "core/plan/scale_limits.h"

#include <algorithm>
#include <cmath>

namespace ql {
namespace {

/// XNNPACK takes ratios of scales below 256, and up to 128 for ops that only requantize.
constexpr float kMostRatio = 250;
constexpr float kMostUnaryRatio = 125;

/// A kernel turns the bounds of a clamp into int32 steps.
constexpr float kLeastScaleUnderClamp = 6.0F / (1 << 30);

bool has_clamp(const Op& op) {
  return op.code == OpCode::RELU6 || op.code == OpCode::RELU_0_TO_1 ||
         op.code == OpCode::RELU_N1_TO_1 ||
         (op.options.has("fused_activation_function") &&
          op.options.integer("fused_activation_function") >
              static_cast<int>(schema::ActivationFunctionType::RELU));
}

float least_for_kernel(const Op& op, DataType type, std::span<const float> inputs) {
  if (inputs.empty()) return 0;
  const float largest = std::ranges::max(inputs);
  const float product = inputs.front() * inputs.back();
  switch (op.code) {
    // The built-in int8 ADD and MUL wrap around where a result passes 2^15 steps before it
    // saturates.
    case OpCode::ADD: return largest / (type == DataType::INT8 ? 63 : kMostRatio);
    case OpCode::MUL: return type == DataType::INT8 ? 2 * product : product / kMostRatio;
    case OpCode::SUB:
    case OpCode::MEAN:
    case OpCode::SUM: return largest / kMostRatio;

    case OpCode::SQUARED_DIFFERENCE: return largest * largest / kMostRatio;
    case OpCode::PRELU: return std::max(inputs.front(), product) / kMostUnaryRatio;
    case OpCode::LEAKY_RELU: {
      const float alpha = op.options.has("alpha") ? std::abs(op.options.real("alpha")) : 0;
      return largest * std::max(alpha, 1.0F) / kMostUnaryRatio;
    }
    case OpCode::HARD_SWISH: return largest / kMostUnaryRatio;
    case OpCode::ABS:
    case OpCode::RELU:
    case OpCode::RELU6:
    case OpCode::RELU_0_TO_1:
    case OpCode::RELU_N1_TO_1:
      // Their multiplier shifts an int32 left, which has room for the input's bits and this ratio.
      return largest / (type == DataType::INT16 ? 1 << 14 : kMostUnaryRatio);
    default: return 0;
  }
}

}  // namespace

float least_output_scale(const Op& op, DataType type, std::span<const float> inputs) {
  return std::max(least_for_kernel(op, type, inputs),
                  has_clamp(op) ? kLeastScaleUnderClamp : kLeastScale);
}

double least_weight_scale(double bias, double magnitude, DataType input_type, double input_scale) {
  // The bias and the sum of products may each take half of a 32-bit accumulator, or half of the 40
  // bits that NPUs give a 64-bit one.
  const bool wide = input_type == DataType::INT16;
  return std::max(std::abs(bias) / input_scale, magnitude * (wide ? 32768 : 255)) /
         (wide ? 0x1p38 : 0x1p30);
}

float least_input_scale(const Op& op, DataType type, float output) {
  if (op.code == OpCode::SOFTMAX || op.code == OpCode::LOG_SOFTMAX) {
    // The reference kernels abort unless beta * scale is above 2^-26.
    const float beta = op.options.has("beta") ? op.options.real("beta") : 1;
    return 1.0F / (1 << 24) / (beta > 0 ? beta : 1);
  }
  // XNNPACK wants each operand's scale to be at least 2^-10 of the result's.
  const bool sums = op.code == OpCode::ADD || op.code == OpCode::SUB;
  return sums && type == DataType::INT8 ? std::max(output / 1000, kLeastScale) : kLeastScale;
}

}  // namespace ql
