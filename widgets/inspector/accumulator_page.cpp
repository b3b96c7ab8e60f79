#include "core/runtime/integer_layer.h"
#include "widgets/common/op_facts.h"
#include "widgets/common/sheet.h"
#include "widgets/common/theme.h"
#include "widgets/common/wording.h"
#include "widgets/inspector/properties_panel.h"

namespace ql::ui {
namespace {

/// The largest |q - zero_point| that a tensor's type allows.
double widest_step(const Tensor& tensor, double zero_point) {
  const double levels = std::ldexp(1.0, type_bits(tensor.type));
  const double lowest = is_signed_integer(tensor.type) ? -levels / 2 : 0;
  return std::max(zero_point - lowest, lowest + levels - 1 - zero_point);
}

QString multiplier_text(const IntegerLayer& layer, int64_t channel) {
  return number(layer.multiplier(channel)) + faint(QString(" = %1 × 2<sup>−31</sup>, shift %2")
                                                       .arg(layer.significand(channel))
                                                       .arg(layer.exponent(channel)));
}

Facts accumulator_facts(const IntegerLayer& layer, const Tensor& input, const Tensor& weights,
                        int64_t channels, int64_t depth) {
  const bool input_offset = layer.input_zero_point() != 0;
  const bool weight_offset = layer.has_weight_zero_points();
  const QString constant = "constant; joins the bias";
  Facts rows = {
      {"Σ a·w", QString("%1 products for each output").arg(depth)},
      {"− zw·Σ a", weight_offset ? "summed for each output" : faint("vanishes, as zw = 0")},
      {"− za·Σ w", input_offset ? constant : faint("vanishes, as za = 0")},
      {"+ K·za·zw", input_offset && weight_offset ? constant : faint("vanishes")}};

  int64_t least = 0;
  int64_t most = 0;
  double widest_weight = 0;
  for (int64_t channel = 0; channel < channels; ++channel) {
    if (layer.multiplier(channel) < layer.multiplier(least)) least = channel;
    if (layer.multiplier(channel) > layer.multiplier(most)) most = channel;
    widest_weight =
        std::max(widest_weight, widest_step(weights, layer.weight_zero_points()[channel]));
  }
  rows.emplace_back(least == most ? "Multiplier" : "Least multiplier",
                    multiplier_text(layer, least));
  if (least != most) rows.emplace_back("Largest", multiplier_text(layer, most));

  const double worst =
      static_cast<double>(depth) * widest_weight * widest_step(input, layer.input_zero_point());
  const double headroom = layer.accumulator_bits() - 1 - std::log2(worst);
  const QString text = QString("%1 of %2 bits, were all values at their extremes, before the bias")
                           .arg(headroom, 0, 'f', 1)
                           .arg(layer.accumulator_bits());
  rows.emplace_back("Headroom", headroom < 0 ? coloured(text, theme().warning) : text);
  return rows;
}

}  // namespace

void describe_accumulator(Sheet& sheet, const Subgraph& graph, const Op& op) {
  const std::optional<LayerOperands> operands = layer_operands(op);
  const int64_t depth = products_per_output(graph, op);
  if (!operands || depth == 0 || !op.input(operands->input).valid() || op.outputs.empty() ||
      !op.outputs.front().valid()) {
    return;
  }
  const Tensor& input = graph.tensors[op.input(operands->input)];
  const Tensor& weights = graph.tensors[op.input(operands->weights)];
  if (!input.is_quantized() || !weights.is_quantized()) return;
  const int64_t channels = std::max<int64_t>(std::ssize(weights.quantization.scales), 1);
  sheet.heading("Integer accumulator");
  try {
    sheet.facts(
        accumulator_facts(IntegerLayer(graph, op, channels, {}), input, weights, channels, depth));
  } catch (const Error& error) {
    sheet.hint(capitalised(escaped(error.what())) + '.');
  }
}

}  // namespace ql::ui
