#include "core/runtime/integer_layer.h"

#include <algorithm>
#include <cmath>

#include "core/runtime/conversion.h"
#include "core/runtime/fused_activation.h"

namespace ql {
namespace {

void check_operand(const Tensor& tensor, const char* role, int64_t most_scales) {
  if (!tensor.is_quantized() || type_bits(tensor.type) > 16 || tensor.type == DataType::UINT16) {
    fail("its {} is {}{}, but an integer op needs quantized int8, uint8 or int16", role,
         is_integer(tensor.type) && !tensor.is_quantized() ? "unscaled " : "",
         type_name(tensor.type));
  }
  const Quantization& parameters = tensor.quantization;
  if (parameters.blocks)
    unsupported("its {} is quantized by blocks, which needs float input", role);
  const int64_t scales = std::ssize(parameters.scales);
  if (scales != 1 && scales != most_scales) {
    fail("its {} has {} scales where 1{} would fit", role, scales,
         most_scales > 1 ? fmt::format(" or {}", most_scales) : "");
  }
  if (const auto problem = quantization_problem(tensor)) fail("its {}: {}", role, *problem);
  const IntegerRange range = range_of(held_type(tensor.type));
  for (const int64_t zero_point : parameters.zero_points) {
    if (zero_point < range.min || zero_point > range.max) {
      fail("its {} has the zero point {}, which is no {}", role, zero_point,
           type_name(tensor.type));
    }
  }
  for (const float scale : parameters.scales) {
    if (!std::isfinite(scale) || scale < 0) fail("its {} has the scale {}", role, scale);
  }
}

}  // namespace

std::optional<LayerOperands> layer_operands(const Op& op) {
  switch (op.code) {
    case OpCode::FULLY_CONNECTED:
    case OpCode::CONV_2D: return LayerOperands{};
    case OpCode::DEPTHWISE_CONV_2D: return LayerOperands{.channel_axis = 3};
    case OpCode::CONV_3D: return LayerOperands{.channel_axis = 4};
    case OpCode::TRANSPOSE_CONV: return LayerOperands{.input = 2, .bias = 3};
    case OpCode::CONV_3D_TRANSPOSE: return LayerOperands{.input = 2, .bias = 3, .channel_axis = 3};
    case OpCode::BATCH_MATMUL:
      return LayerOperands{.bias = -1, .channel_axis = op.options.flag("adj_y") ? -2 : -1};
    default:
      if (op.custom_code == "Convolution2DTransposeBias") return LayerOperands{};
      return std::nullopt;
  }
}

IntegerLayer::IntegerLayer(const Subgraph& subgraph, const Op& op, int64_t channels,
                           const Value& bias) {
  const LayerOperands operands = layer_operands(op).value_or(LayerOperands());
  const Tensor& input = subgraph.tensors[op.input(operands.input)];
  const Tensor& weights = subgraph.tensors[op.input(operands.weights)];
  if (op.outputs.empty() || !op.outputs[0].valid()) fail("its output is missing");
  const Tensor& output = subgraph.tensors[op.outputs[0]];
  check_operand(input, "input", 1);
  check_operand(weights, "weight tensor", channels);
  check_operand(output, "output", 1);
  const int rank = static_cast<int>(weights.shape.size());
  const int axis = operands.channel_axis + (operands.channel_axis < 0 ? rank : 0);
  if (weights.quantization.per_channel() && weights.quantization.axis != axis) {
    fail("its weights have scales along axis {}, not {}", weights.quantization.axis, axis);
  }
  if (bias && bias.type() != DataType::INT32 && bias.type() != DataType::INT64) {
    fail("its bias is {}, but an integer op needs int32 or int64", type_name(bias.type()));
  }
  if (bias && bias.size() != channels)
    fail("it has {} biases for {} channels", bias.size(), channels);
  bias_ = bias ? bias.integers() : std::vector<int64_t>(channels);

  input_zero_point_ = static_cast<int32_t>(input.quantization.zero_points.front());
  weight_zero_points_ = Value(DataType::INT32, to_shape(std::array{channels}));
  const std::vector<int64_t>& zero_points = weights.quantization.zero_points;
  for (int64_t c = 0; c < channels; ++c) {
    weight_zero_points_.writable<int32_t>()[c] =
        static_cast<int32_t>(zero_points[c % std::ssize(zero_points)]);
  }
  has_weight_zero_points_ = std::ranges::any_of(zero_points, [](int64_t z) { return z != 0; });

  const bool short_sums =
      bias ? bias.type() == DataType::INT32
           : op.options.has("quantized_bias_type") &&
                 op.options.choice<DataType>("quantized_bias_type") == DataType::INT32;
  const bool wide_operand = type_bits(input.type) > 8 || type_bits(weights.type) > 8;
  accumulator_bits_ = (wide_operand || bias) && !short_sums ? 64 : 32;
  narrow_ = !wide_operand && accumulator_bits_ == 32;
  rounding_ = op.code == OpCode::FULLY_CONNECTED ? Rounding::kExact
              : accumulator_bits_ == 64          ? Rounding::kShortFixedPoint
                                                 : Rounding::kFixedPoint;
  set_multipliers(op, input, weights, output);

  output_type_ = held_type(output.type);
  output_zero_point_ = static_cast<int32_t>(output.quantization.zero_points.front());
  const Bounds bounds = bounds_of(fused_activation(op.options));
  const std::vector<int64_t> limits =
      to_stored(Value::of<float>({2}, {bounds.low, bounds.high}), output).integers();
  low_ = static_cast<int32_t>(limits[0]);
  high_ = static_cast<int32_t>(limits[1]);
}

void IntegerLayer::set_multipliers(const Op& op, const Tensor& input, const Tensor& weights,
                                   const Tensor& output) {
  const int64_t channels = std::ssize(bias_);
  const float input_scale = input.quantization.scales.front();
  const double output_scale = output.quantization.scales.front();
  const std::vector<float>& scales = weights.quantization.scales;
  // LiteRT's older kernels multiply the two scales in single precision.
  const bool single = rounding_ != Rounding::kExact &&
                      (op.code == OpCode::BATCH_MATMUL || input.type == DataType::UINT8);
  multipliers_.resize(channels + Value::kSlackBytes / sizeof(double));
  for (int64_t c = 0; c < channels; ++c) {
    const float scale = scales[c % std::ssize(scales)];
    const double product = single ? input_scale * scale : double{input_scale} * scale;
    const double multiplier = multipliers_[c] = product / output_scale;
    if (!(multiplier < (rounding_ == Rounding::kShortFixedPoint ? 0x1p13 : 0x1p29))) {
      fail("its output scale {} is too small for its operands' scales", output_scale);
    }
  }
  if (rounding_ == Rounding::kExact) return;
  significands_ = Value::zeros(DataType::INT32, weight_zero_points_.shape());
  // Vector code shifts by the exponents past the last channel too.
  exponents_ = Value::zeros(DataType::INT32,
                            to_shape(std::array{channels + int64_t{Value::kSlackBytes / 4}}));
  for (int64_t c = 0; c < channels; ++c) {
    const auto [significand, exponent] = FixedMultiplier::of(multipliers_[c]);
    significands_.writable<int32_t>()[c] = significand;
    exponents_.writable<int32_t>()[c] = exponent;
  }
}

FixedMultiplier IntegerLayer::fixed(int64_t channel) const {
  if (!significands_) return FixedMultiplier::of(multipliers_[channel]);
  return {significands_.as<int32_t>()[channel], exponents_.as<int32_t>()[channel]};
}

int64_t IntegerLayer::constant_terms(int64_t channel, int64_t weight_sum, int64_t depth) const {
  const int64_t zero_point_terms =
      input_zero_point_ * (depth * weight_zero_points()[channel] - weight_sum);
  // Unsigned, because a file's 64-bit bias may be anything.
  return static_cast<int64_t>(static_cast<uint64_t>(bias_[channel]) + zero_point_terms);
}

void IntegerLayer::requantize(std::span<int64_t> sums, int64_t first_channel) const {
  const auto scale_each = [&, low = low_, high = high_,
                           zero_point = output_zero_point_](auto scaled) {
    constexpr int64_t kLongestSum = int64_t{1} << 47;
    for (int64_t channel = first_channel; int64_t & sum : sums) {
      const int64_t held = accumulator_bits_ == 32 ? static_cast<int32_t>(sum)
                                                   : std::clamp(sum, -kLongestSum, kLongestSum);
      sum = std::clamp<int64_t>(scaled(held, channel++) + zero_point, low, high);
    }
  };
  if (rounding_ == Rounding::kExact) {
    return scale_each([&](int64_t sum, int64_t channel) {
      const double real =
          std::clamp(static_cast<double>(sum) * multipliers_[channel], -0x1p30, 0x1p30);
      // std::llround without its call: the double just below a half carries only from halves up.
      return static_cast<int64_t>(real + std::copysign(0x1.fffffffffffffp-2, real));
    });
  }
  const int32_t* significands = significands_.as<int32_t>().data();
  const int32_t* exponents = exponents_.as<int32_t>().data();
  if (rounding_ == Rounding::kFixedPoint) {
    return scale_each([=](int64_t sum, int64_t channel) {
      return FixedMultiplier{significands[channel], exponents[channel]}.times(sum);
    });
  }
  scale_each([=](int64_t sum, int64_t channel) {
    const int64_t factor =
        std::min<int64_t>((int64_t{significands[channel]} + (1 << 15)) >> 16, 0x7FFF);
    const int shift = exponents[channel];
    return (sum * factor + (int64_t{1} << (14 - shift))) >> (15 - shift);
  });
}

simd::Requantization IntegerLayer::requantization(int64_t first_channel) const {
  const bool exact = rounding_ == Rounding::kExact;
  return {.weight_zero_points = weight_zero_points().data() + first_channel,
          .multipliers = exact ? &multipliers_[first_channel] : nullptr,
          .significands = exact ? nullptr : significands_.as<int32_t>().data() + first_channel,
          .exponents = exact ? nullptr : exponents_.as<int32_t>().data() + first_channel,
          .zero_point = output_zero_point_,
          .low = low_,
          .high = high_,
          .out_type = output_type_};
}

}  // namespace ql
