#include "core/plan/planning.h"

#include "core/recipe/support.h"

namespace ql {
namespace {

/// What an op's float weights take beyond int8 ones, or else its float results.
Cost cost_of_float(const Planning& planning, OpId id) {
  if (!id.valid()) return {};
  const Op& op = planning.graph.ops[id];
  Cost cost;
  for (const TensorId input : op.inputs) {
    if (!planning.is_float(input) || !planning.is_constant(input)) continue;
    const Tensor& stored =
        planning.prepared.model().tensor(planning.prepared.stored(planning.ref(input)));
    cost.file_bytes += std::max(type_bits(stored.type) / 8 - 1, 0) * stored.elements();
  }
  for (const TensorId output : op.outputs) {
    if (planning.is_float(output))
      cost.memory_bytes += 3 * planning.graph.tensors[output].elements();
  }
  return cost;
}

}  // namespace

std::optional<OpId> Planning::writer(TensorId tensor) const {
  if (links.producer(tensor).valid()) return links.producer(tensor);
  return is_input[tensor] ? std::optional(kInputOp) : std::nullopt;
}

Form Planning::stored_form(TensorId tensor) const {
  if (!adopted[tensor] || is_constant(tensor)) return {};
  const Quantization& stored = graph.tensors[tensor].quantization;
  return {graph.tensors[tensor].type,
          AffineForm{stored.scales[0], static_cast<int32_t>(stored.zero_points[0])}};
}

Form Planning::fitted(Range range, DataType type, bool symmetric, float least_scale) const {
  const auto arithmetic =
      settings.recipe.legacy_float_scales ? Arithmetic::kFloat : Arithmetic::kDouble;
  const auto [scale, zero_point] =
      fit_range(range, grid_of(type), symmetric, least_scale, arithmetic);
  return {type, AffineForm{scale, zero_point}};
}

DataType Planning::activation_type(OpId op) const {
  return is_static(op) ? *plan.op(op).scheme.activations->type() : DataType::FLOAT32;
}

ScaleRule Planning::scale_rule(OpId op) const {
  if (!op.valid() || !is_static(op)) return ScaleRule::kFree;
  return scale_rule_on(*find_traits(graph.ops[op].code), settings.target);
}

bool Planning::is_data(const Op& op, int operand) const {
  if (!is_float(op.inputs[operand])) return false;
  const Role role = role_of(graph, op, operand);
  if (role != Role::kWeight) return role == Role::kData;
  return op.code == OpCode::EMBEDDING_LOOKUP || !is_constant(op.inputs[operand]);
}

std::vector<TensorId> Planning::data_inputs(const Op& op) const {
  std::vector<TensorId> tensors;
  for (int i = 0; i < std::ssize(op.inputs); ++i) {
    if (is_data(op, i)) tensors.push_back(op.inputs[i]);
  }
  return tensors;
}

std::vector<TensorId> Planning::data_tensors(const Op& op) const {
  std::vector<TensorId> tensors = data_inputs(op);
  for (const TensorId output : op.outputs) {
    if (is_float(output)) tensors.push_back(output);
  }
  return tensors;
}

TensorFacts& Planning::facts_of(TensorId tensor) {
  TensorFacts& known = facts[tensor];
  if (!known.observed && is_float(tensor) && is_constant(tensor)) {
    const Range values = prepared.summary(ref(tensor), -1).range(0);
    known.observed = values.min <= values.max ? values : Range();
    if (!known.range) known.range = known.observed;
  }
  return known;
}

void leave_float(Planning& planning, OpId op, Reason why) {
  OpPlan& decided = planning.plan.op(op);
  decided.scheme = {};
  decided.reason = std::move(why);
  if (decided.reason.cause != Cause::kNothingToDo)
    decided.reason.cost = cost_of_float(planning, op);
}

void leave_port_float(Planning& planning, TensorId port, Reason why) {
  if (!planning.float_ports.insert(port).second) return;
  if (planning.settings.io) {
    planning.whole.refusals.push_back(why.then("Pin its range, or make inputs and outputs float."));
  } else {
    planning.whole.warnings.push_back(why.then("It stays float unless its range is pinned."));
  }
}

void lift(Planning& planning, OpId op, Lift level, const Reason& why) {
  if (!op.valid() || !planning.is_static(op) || planning.converted.contains(op)) return;
  OpPlan& decided = planning.plan.ops[op];
  if (level == Lift::kInt16 && decided.scheme.activations->bits == 16) return;
  const OpRef ref = planning.ref(op);
  if (planning.overruled.contains(op)) {
    if (!decided.reason.fixes.empty()) return;
    decided.reason.then("The recipe overrules a guard that would have changed it.").then(why);
    decided.reason.fixed_by(Overrule{{ref}, false});
    return;
  }

  Scheme wider = decided.scheme;
  wider.activations = Scheme::make_static(8, 16).activations;
  wider.skip_checks = false;
  const bool int16 = level == Lift::kInt16 &&
                     !why_unsupported(planning.graph, op, wider, planning.settings.target);
  Reason reason(Cause::kGuard, "A guard makes {} {} instead of what {} asks.", ref,
                int16 ? "int16" : "float", decided.rule);
  reason.then(why).fixed_by(Overrule{{ref}});
  decided.repaired = true;
  if (!int16) return leave_float(planning, op, std::move(reason));
  decided.scheme = std::move(wider);
  decided.reason = reason.costing({.memory_bytes = cost_of_float(planning, op).memory_bytes / 3});
}

}  // namespace ql
