// A quantized model becomes a float one, which can then be quantized anew.
//
//   QUANTIZE - int8 CONV [0, 6] - DEQUANTIZE    =>    float CONV with RELU6
//
// Converters drop an activation function that the result's range already implies, so it is put
// back.

#include <cmath>

#include "core/model/constants.h"
#include "core/numeric/affine.h"
#include "core/ops/carriers.h"
#include "core/ops/op_table.h"
#include "core/passes/rewrite.h"

namespace ql {
namespace {

bool is_conversion(const Op& op) {
  return op.code == OpCode::QUANTIZE || op.code == OpCode::DEQUANTIZE;
}

/// Converters leave parameters on some index tensors, which are not real numbers for that.
bool holds_quantized_reals(const Subgraph& graph, const Op& op, TensorId id) {
  if (!id.valid() || !graph.tensors[id].is_quantized()) return false;
  if (type_bits(graph.tensors[id].type) <= 16 || is_conversion(op)) return true;
  const auto operand = std::ranges::find(op.inputs, id) - op.inputs.begin();
  return operand < std::ssize(op.inputs) &&
         role_of(graph, op, static_cast<int>(operand)) == Role::kBias;
}

std::vector<TensorId> quantized_tensors(const Subgraph& graph, const Op& op) {
  std::vector<TensorId> tensors = op.inputs;
  tensors.insert(tensors.end(), op.outputs.begin(), op.outputs.end());
  std::erase_if(tensors, [&](TensorId id) { return !holds_quantized_reals(graph, op, id); });
  return tensors;
}

bool has_float_twin(const Op& op) {
  return is_conversion(op) || find_traits(op.code) != nullptr || is_carrier(op.code);
}

void restore_activation(Op& op, const Tensor& result) {
  using Activation = schema::ActivationFunctionType;
  constexpr std::string_view kField = "fused_activation_function";
  const OpTraits* traits = find_traits(op.code);
  if (traits == nullptr || traits->rule != ScaleRule::kFree || !op.options.has(kField) ||
      op.options.choice<Activation>(kField) > Activation::RELU || !op.intermediates.empty() ||
      result.quantization.scales.size() != 1 || result.quantization.zero_points.empty()) {
    return;
  }
  const float scale = result.quantization.scales[0];
  const Range range =
      ScaleAndZeroPoint{scale, static_cast<int32_t>(result.quantization.zero_points[0])}.range(
          Grid::of(type_bits(result.type), is_signed_integer(result.type)));
  if (range.min != 0) return;
  const bool six = std::abs(range.max - 6) < scale;
  op.options = op.options.with(kField, static_cast<int64_t>(six ? Activation::RELU6  //
                                                                : Activation::RELU));
}

void make_float(Rewrite& rewrite, TensorRef ref) {
  Tensor& tensor = rewrite[ref];
  if (!tensor.is_quantized()) return;
  if (rewrite.is_constant(ref))
    tensor.buffer = rewrite.derive(ref, {}, [&] { return real_data(rewrite.model(), ref); });
  tensor.type = DataType::FLOAT32;
  tensor.quantization = {};
  tensor.sparsity.reset();
}

void dequantize_op(Rewrite& rewrite, const Subgraph& graph, OpRef ref) {
  const std::vector<TensorId> tensors = quantized_tensors(graph, graph.ops[ref.op]);
  if (tensors.empty()) return;
  Op& op = rewrite[ref];
  if (!op.outputs.empty() && op.outputs[0] == tensors.back())
    restore_activation(op, graph.tensors[tensors.back()]);
  for (const TensorId id : tensors) make_float(rewrite, {ref.subgraph, id});
  if (op.options.has("quantized_bias_type"))
    op.options = op.options.with("quantized_bias_type", int64_t{0});
  op.intermediates.clear();
  if (!is_conversion(op)) return rewrite.change(ref, "becomes float");
  const TensorRef input = {ref.subgraph, op.inputs[0]};
  if (rewrite.merge(input, {ref.subgraph, op.outputs[0]})) return rewrite.remove(ref, "goes");
  op = {.code = OpCode::CAST, .inputs = op.inputs, .outputs = op.outputs, .origin = op.origin};
  rewrite.change(ref, "becomes a copy, because its operand and its result are both ports");
}

}  // namespace

Rewritten dequantize_model(const Model& model) {
  Rewrite rewrite(model);
  std::vector<OpRef> ops;
  for (const SubgraphId subgraph : model.subgraphs.ids()) {
    const Subgraph& graph = model.subgraphs[subgraph];
    for (const OpId id : graph.ops.ids()) {
      const Op& op = graph.ops[id];
      ops.push_back({subgraph, id});
      const bool whole = op.input(0).valid() && op.outputs.size() == 1 && op.outputs[0].valid();
      if (quantized_tensors(graph, op).empty() || (is_conversion(op) ? whole : has_float_twin(op)))
        continue;
      rewrite.leave(ops.back(), "it is not known to run in float, so the model stays as it is");
      return std::move(rewrite).finish();
    }
  }
  for (const OpRef op : ops) dequantize_op(rewrite, model.subgraphs[op.subgraph], op);
  return std::move(rewrite).finish();
}

}  // namespace ql
