#include "core/runtime/accumulator.h"

#include <algorithm>
#include <cmath>

#include "core/runtime/conversion.h"
#include "core/runtime/kernel.h"

namespace ql {
namespace {

/// Nothing unless it is a matrix-like op with weights and a quantized input.
std::optional<LayerOperands> integer_operands(const Model& model, OpRef ref) {
  const Op& op = model.op(ref);
  const std::optional<LayerOperands> operands = layer_operands(op);
  if (!operands || !op.input(operands->input).valid() || !op.input(operands->weights).valid() ||
      !model.tensor({ref.subgraph, op.input(operands->input)}).is_quantized()) {
    return std::nullopt;
  }
  return operands;
}

/// Of one channel's weights, less their zero point.
struct WeightSums {
  int64_t positive = 0;
  int64_t negative = 0;
};

std::vector<WeightSums> centred_weight_sums(const Value& stored, int axis,
                                            const IntegerLayer& layer) {
  const Value weights = simd::widen(stored, 0, DataType::INT16);
  const std::span<const int16_t> values = weights.as<int16_t>();
  const int64_t run = element_count(std::span(weights.shape()).subspan(axis + 1));
  std::vector<WeightSums> sums(weights.shape()[axis]);
  for (int64_t first = 0; first < weights.size(); first += run) {
    const size_t channel = first / run % sums.size();
    const int32_t zero_point = layer.weight_zero_points()[channel];
    for (const int16_t w : values.subspan(first, run)) {
      sums[channel].positive += std::max(w - zero_point, 0);
      sums[channel].negative += std::min(w - zero_point, 0);
    }
  }
  return sums;
}

}  // namespace

double AccumulatorTerms::headroom_bits() const {
  double worst = 1;
  for (const Channel& channel : channels) worst = std::max(worst, channel.worst_sum);
  return bits - 1 - std::log2(worst);
}

std::optional<AccumulatorTerms> accumulator_terms(const Model& model, OpRef ref) {
  const std::optional<LayerOperands> operands = integer_operands(model, ref);
  if (!operands) return std::nullopt;
  const Subgraph& subgraph = model.subgraphs[ref.subgraph];
  const Op& op = model.op(ref);
  const auto stored = [&](int operand) {
    const TensorId id = op.input(operand);
    return id.valid() && model.is_constant(subgraph.tensors[id])
               ? load_stored(model, {ref.subgraph, id})
               : Value();
  };
  const Tensor& weights = subgraph.tensors[op.input(operands->weights)];
  if (weights.shape.size() < 2 || weights.elements() == 0) fail("its weights are not a matrix");
  const int axis = resolve_axis(operands->channel_axis, static_cast<int>(weights.shape.size()));
  const int64_t channels = weights.shape[axis];
  const int64_t per_channel = weights.elements() / channels;
  const IntegerLayer layer(subgraph, op, channels, stored(operands->bias));
  AccumulatorTerms terms{.depth = op.code == OpCode::BATCH_MATMUL
                                      ? element_count(std::span(weights.shape).last(2)) / channels
                                      : per_channel,
                         .input_zero_point = layer.input_zero_point(),
                         .bits = layer.accumulator_bits(),
                         .rounding = layer.rounding()};
  terms.has_fixed_weights = model.is_constant(weights) && terms.depth == per_channel;
  std::vector<WeightSums> sums;
  if (terms.has_fixed_weights) sums = centred_weight_sums(stored(operands->weights), axis, layer);

  const IntegerRange levels = range_of(subgraph.tensors[op.input(operands->input)].type);
  const auto least = static_cast<double>(levels.min - terms.input_zero_point);
  const auto most = static_cast<double>(levels.max - terms.input_zero_point);
  for (int64_t c = 0; c < channels; ++c) {
    const int32_t zero_point = layer.weight_zero_points()[c];
    AccumulatorTerms::Channel channel{
        .weight_zero_point = zero_point,
        .bias = layer.bias(c),
        .zero_points_term = terms.depth * terms.input_zero_point * zero_point,
        .multiplier = layer.multiplier(c),
        .significand = layer.significand(c),
        .exponent = layer.exponent(c)};
    const auto bias = static_cast<double>(channel.bias);
    if (terms.has_fixed_weights) {
      const auto [positive, negative] = sums[c];
      channel.input_zero_point_term =
          -terms.input_zero_point * (positive + negative + terms.depth * zero_point);
      channel.worst_sum = std::max(std::abs(bias + most * positive + least * negative),
                                   std::abs(bias + least * positive + most * negative));
    } else {
      const IntegerRange range = range_of(weights.type);
      const int64_t weight = std::max(range.max - zero_point, zero_point - range.min);
      channel.worst_sum = std::abs(bias) + std::max(most, -least) * (terms.depth * weight);
    }
    terms.channels.push_back(channel);
  }
  return terms;
}

std::optional<std::string> form_that_litert_lacks(const Model& model, OpRef ref) {
  const std::optional<LayerOperands> operands = integer_operands(model, ref);
  if (!operands) return std::nullopt;
  const Tensor& input = model.tensor({ref.subgraph, model.op(ref).input(operands->input)});
  const Tensor& weights = model.tensor({ref.subgraph, model.op(ref).input(operands->weights)});
  if (is_integer(weights.type) &&
      is_signed_integer(input.type) != is_signed_integer(weights.type)) {
    return fmt::format("it multiplies {} by {} weights", type_name(input.type),
                       type_name(weights.type));
  }
  const std::vector<int64_t>& zero_points = weights.quantization.zero_points;
  if (weights.quantization.per_channel() &&
      std::ranges::count(zero_points, 0) < std::ssize(zero_points)) {
    return "its weights have a zero point for each channel";
  }
  return std::nullopt;
}

}  // namespace ql
