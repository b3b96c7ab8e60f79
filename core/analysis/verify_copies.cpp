// Control flow and variables copy bytes from one tensor to another, and never look at scales.

#include <map>

#include "core/analysis/verify_op.h"

namespace ql {
namespace {

void check_copy(const CheckedOp& checked, TensorId ours, TensorRef other) {
  if (!ours.valid()) return;
  const Tensor& a = checked[ours];
  const Tensor& b = checked.model.tensor(other);
  // Converters leave the parameters off some tensors that are only passed along.
  const bool unlabelled = a.type == b.type && a.is_quantized() != b.is_quantized();
  if (unlabelled || same_meaning(a, b) || (!a.is_quantized() && !b.is_quantized())) return;
  checked.error("same-scale", "copies between {}, which is {}, and {} of subgraph {}, which is {}",
                checked.name(ours), describe_stored(a),
                tensor_label(checked.model.subgraphs[other.subgraph], other.tensor),
                other.subgraph.value, describe_stored(b));
}

void check_ports(const CheckedOp& checked, std::span<const TensorId> ours, SubgraphId called,
                 const std::vector<TensorId>& ports) {
  if (ours.size() != ports.size()) {
    return checked.error("malformed", "has {} tensors where subgraph {} has {}", ours.size(),
                         called.value, ports.size());
  }
  for (size_t i = 0; i < ours.size(); ++i) check_copy(checked, ours[i], {called, ports[i]});
}

void check_calls(const CheckedOp& checked) {
  const Op& op = checked.op;
  const std::vector<SubgraphId> called = op.called_subgraphs();
  std::span<const TensorId> passed = op.inputs;
  if (op.code == OpCode::IF && !passed.empty()) passed = passed.subspan(1);
  for (size_t i = 0; i < called.size(); ++i) {
    const Subgraph& callee = checked.model.subgraphs[called[i]];
    check_ports(checked, passed, called[i], callee.inputs);
    if (op.code == OpCode::WHILE && i == 0) continue;
    check_ports(checked, op.outputs, called[i], callee.outputs);
    // A loop's results are its operands on the next turn.
    if (op.code == OpCode::WHILE && op.inputs != op.outputs) {
      check_ports(checked, passed, called[i], callee.outputs);
    }
  }
}

/// The first tensor that was seen going into or coming out of each variable, by its name.
using VariableUses = std::map<std::string, TensorRef>;

void check_variable(const CheckedOp& checked, std::map<TensorId, std::string>& handles,
                    VariableUses& first_uses) {
  const Op& op = checked.op;
  const TensorId result = op.outputs.empty() ? TensorId() : op.outputs.front();
  if (op.code == OpCode::VAR_HANDLE) {
    if (op.options.has("shared_name")) {
      handles[result] = op.options.text("container") + '\0' + op.options.text("shared_name");
    }
    return;
  }
  const TensorId value = op.code == OpCode::READ_VARIABLE ? result : op.input(1);
  const auto handle = handles.find(op.input(0));
  if (handle == handles.end() || !value.valid()) return;
  // Converters give an initial value of all zeros a scale of its own.
  if (checked.model.is_constant(checked[value])) return;
  const auto [first, is_new] = first_uses.insert({handle->second, {checked.ref.subgraph, value}});
  if (!is_new) check_copy(checked, value, first->second);
}

}  // namespace

void check_copies(const Model& model, Target target, std::vector<Finding>& findings) {
  VariableUses first_uses;
  for (const SubgraphId subgraph : model.subgraphs.ids()) {
    std::map<TensorId, std::string> handles;
    for (const OpId id : model.subgraphs[subgraph].ops.ids()) {
      const auto checked = [&] { return CheckedOp(model, {subgraph, id}, target, findings); };
      switch (model.op({subgraph, id}).code) {
        case OpCode::IF:
        case OpCode::STABLEHLO_COMPOSITE:
        case OpCode::WHILE: check_calls(checked()); break;
        case OpCode::ASSIGN_VARIABLE:
        case OpCode::READ_VARIABLE:
        case OpCode::VAR_HANDLE: check_variable(checked(), handles, first_uses); break;
        default: break;
      }
    }
  }
}

}  // namespace ql
