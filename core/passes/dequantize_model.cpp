// A quantized model becomes a float one, which can then be quantized anew.
//
//   QUANTIZE - int8 CONV [0, 6] - DEQUANTIZE    =>    float CONV with RELU6
//
// Converters drop an activation function that the result's range already implies, so it is put
// back. Chosen ops can also become float alone, between conversions that keep the old grids:
//
//   int8 CONV    =>    DEQUANTIZE - float CONV - QUANTIZE

#include <cmath>

#include "core/model/constants.h"
#include "core/numeric/affine.h"
#include "core/ops/carriers.h"
#include "core/ops/op_table.h"
#include "core/passes/rewrite.h"
#include "core/support/error.h"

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

/// `ref` is the tensor `original` of the model as it was, or a copy of it.
void make_float(Rewrite& rewrite, TensorRef ref, TensorId original) {
  Tensor& tensor = rewrite[ref];
  if (!tensor.is_quantized()) return;
  if (rewrite.is_constant({ref.subgraph, original}))
    tensor.buffer = rewrite.derive(ref, {}, [&] { return real_data(rewrite.model(), ref); });
  tensor.type = DataType::FLOAT32;
  tensor.quantization = {};
  tensor.sparsity.reset();
}

/// `tensors` are the op's quantized ones.
void drop_integer_options(Op& op, const Subgraph& graph, const std::vector<TensorId>& tensors) {
  if (!op.outputs.empty() && op.outputs[0] == tensors.back())
    restore_activation(op, graph.tensors[tensors.back()]);
  if (op.options.has("quantized_bias_type"))
    op.options = op.options.with("quantized_bias_type", int64_t{0});
  op.intermediates.clear();
}

void dequantize_op(Rewrite& rewrite, const Subgraph& graph, OpRef ref) {
  const std::vector<TensorId> tensors = quantized_tensors(graph, graph.ops[ref.op]);
  if (tensors.empty()) return;
  Op& op = rewrite[ref];
  drop_integer_options(op, graph, tensors);
  for (const TensorId id : tensors) make_float(rewrite, {ref.subgraph, id}, id);
  if (!is_conversion(op)) return rewrite.change(ref, "becomes float");
  const TensorRef input = {ref.subgraph, op.inputs[0]};
  if (rewrite.merge(input, {ref.subgraph, op.outputs[0]})) return rewrite.remove(ref, "goes");
  op = {.code = OpCode::CAST, .inputs = op.inputs, .outputs = op.outputs, .origin = op.origin};
  rewrite.change(ref, "becomes a copy, because its operand and its result are both ports");
}

/// Lists a subgraph's ops anew, with the chosen ones in float.
class FloatIslands {
 public:
  FloatIslands(Rewrite& rewrite, const Subgraph& before, SubgraphId id, std::set<OpId> chosen)
      : rewrite_(rewrite), before_(before), id_(id), chosen_(std::move(chosen)) {}

  IdVector<OpId, Op> ops() && {
    for (const OpId id : before_.ops.ids()) {
      if (chosen_.contains(id)) {
        add_as_float(before_.ops[id]);
        rewrite_.change({id_, id}, "becomes float");
      } else {
        ops_.add(before_.ops[id]);
      }
    }
    return std::move(ops_);
  }

 private:
  TensorId make_twin(TensorId quantized) {
    Tensor copy = before_.tensors[quantized];
    copy.name += "_float";
    copy.origin = {};
    const TensorId twin = rewrite_.model().subgraphs[id_].tensors.add(std::move(copy));
    make_float(rewrite_, {id_, twin}, quantized);
    return twins_[quantized] = twin;
  }

  void add_as_float(Op op) {
    const std::vector<TensorId> quantized = quantized_tensors(before_, op);
    drop_integer_options(op, before_, quantized);
    for (TensorId& input : op.inputs) {
      if (std::ranges::count(quantized, input) == 0) continue;
      if (!twins_.contains(input)) {
        const TensorId twin = make_twin(input);
        if (!rewrite_.is_constant({id_, input}))
          ops_.add(
              {.code = OpCode::DEQUANTIZE, .version = 2, .inputs = {input}, .outputs = {twin}});
      }
      input = twins_[input];
    }
    std::vector<Op> conversions;
    for (TensorId& output : op.outputs) {
      if (std::ranges::count(quantized, output) == 0) continue;
      const TensorId stored = std::exchange(output, make_twin(output));
      if (std::ranges::any_of(rewrite_.links(id_).consumers(stored),
                              [&](ConsumerOperand each) { return !chosen_.contains(each.op); }))
        conversions.push_back({.code = OpCode::QUANTIZE, .inputs = {output}, .outputs = {stored}});
    }
    ops_.add(std::move(op));
    ops_.insert(ops_.end(), conversions.begin(), conversions.end());
  }

  Rewrite& rewrite_;
  const Subgraph& before_;
  SubgraphId id_;
  std::set<OpId> chosen_;
  std::map<TensorId, TensorId> twins_;
  IdVector<OpId, Op> ops_;
};

}  // namespace

std::string_view why_not_float_alone(const Subgraph& graph, const Op& op) {
  const std::vector<TensorId> tensors = quantized_tensors(graph, op);
  if (tensors.empty()) return "it has no quantized tensor";
  if (is_conversion(op)) return "it only converts";
  if (is_carrier(op.code) ||
      std::ranges::any_of(tensors, [&](TensorId id) { return graph.tensors[id].is_variable; }))
    return "it shares its state with other ops, so only the whole model can become float";
  return has_float_twin(op) ? "" : "it is not known to run in float";
}

Rewritten dequantize_ops(const Model& model, const std::set<OpRef>& ops) {
  Rewrite rewrite(model);
  std::map<SubgraphId, std::set<OpId>> chosen;
  for (const OpRef ref : ops) {
    if (!model.subgraphs.contains(ref.subgraph) ||
        !model.subgraphs[ref.subgraph].ops.contains(ref.op))
      fail("there is no op {} in subgraph {}", ref.op.value, ref.subgraph.value);
    const std::string_view why = why_not_float_alone(model.subgraphs[ref.subgraph], model.op(ref));
    if (why.empty()) {
      chosen[ref.subgraph].insert(ref.op);
    } else {
      rewrite.leave(ref, why);
    }
  }
  for (auto& [id, own] : chosen)
    rewrite.model().subgraphs[id].ops =
        FloatIslands(rewrite, model.subgraphs[id], id, std::move(own)).ops();
  return std::move(rewrite).finish();
}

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
