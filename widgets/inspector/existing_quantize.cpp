#include "widgets/inspector/existing_quantize.h"

#include "core/ops/op_table.h"

namespace ql::ui {
namespace {

ScaleRule scale_rule_of(const Op& op) {
  const OpTraits* traits = find_traits(op.code);
  return traits != nullptr ? traits->rule : ScaleRule::kFree;
}

void add_demand(Reason& reason, const PreparedModel& model, TensorRef output) {
  for (const ConsumerOperand& use : model.connectivity(output.subgraph).consumers(output.tensor)) {
    const OpRef reader{output.subgraph, use.op};
    if (use.is_graph_output()) {
      reason.then("Its result is an output, whose type and scale the application relies on.");
      return;
    }
    if (scale_rule_of(model.model().op(reader)) == ScaleRule::kSameAsOutput) {
      reason.then("{} needs one scale for all its operands.", reader);
      return;
    }
  }
}

void add_obstacle(Reason& reason, const PreparedModel& model, TensorRef input, bool same_type) {
  const Connectivity& links = model.connectivity(input.subgraph);
  const OpRef producer{input.subgraph, links.producer(input.tensor)};
  if (!producer.op.valid()) {
    reason.then("Its input has no producer that could write the new form.");
  } else if (!same_type) {
    reason.then("{} computes in another type.", producer);
  } else if (scale_rule_of(model.model().op(producer)) == ScaleRule::kFixed) {
    reason.then("The kernel of {} dictates the scale that it starts from.", producer);
  } else if (scale_rule_of(model.model().op(producer)) != ScaleRule::kFree) {
    reason.then("{} must keep the scale of its own input.", producer);
  } else if (links.consumers(input.tensor).size() > 1) {
    reason.then("{} cannot write the new scale, because its result has other readers.", producer);
  } else {
    reason.then("{} could write the new scale itself, so this op could be folded away.", producer);
  }
}

}  // namespace

Reason explain_existing_quantize(const PreparedModel& model, OpRef ref) {
  const Op& op = model.model().op(ref);
  if (op.code != OpCode::QUANTIZE || !op.input(0).valid() || op.outputs.empty() ||
      !op.outputs.front().valid()) {
    return {};
  }
  const TensorRef input{ref.subgraph, op.input(0)};
  const TensorRef output{ref.subgraph, op.outputs.front()};
  const Tensor& from = model.model().tensor(input);
  const Tensor& to = model.model().tensor(output);
  const bool same_type = from.type == to.type;
  if (same_type && from.quantization == to.quantization) {
    return {Cause::kRedundant, "{} came with the model and changes nothing.", ref};
  }
  Reason reason(Cause::kTypeBoundary, "{} came with the model and turns {} into {}.", ref,
                type_name(from.type), type_name(to.type));
  if (same_type && !from.quantization.scales.empty() && !to.quantization.scales.empty()) {
    const float before = from.quantization.scales.front();
    const float after = to.quantization.scales.front();
    reason =
        Reason(Cause::kSharedScale, "{} came with the model and requantizes from scale {} to {}.",
               ref, before, after);
    if (before > 0 && after > before) reason.costing({.bits = std::log2(after / before)});
  }
  add_demand(reason, model, output);
  add_obstacle(reason, model, input, same_type);
  return reason;
}

}  // namespace ql::ui
