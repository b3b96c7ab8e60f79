#pragma once

#include <set>

#include "core/ops/op_table.h"
#include "core/plan/planner.h"

// The planner's stages for one subgraph, and the state that they pass on. Private to core/plan.

namespace ql {

class RuleMatcher;
struct TensorStatistics;

/// What is known of a float tensor's values.
struct TensorFacts {
  const TensorStatistics* statistics = nullptr;
  /// As observed, with infinite ends where there were infinities. Nothing if never observed.
  std::optional<Range> observed;
  /// What its parameters must cover: `observed` after clamping, or the pinned range.
  std::optional<Range> range;
  /// The tensor that the user pinned, if this one's range comes from a pin.
  TensorId pinned_by;
  /// A pinned scale and zero point, with the type that they are meant for.
  std::optional<Form> exact;
  /// Why its parameters are fixed, if the model, a tie or a kernel is behind that and not the user.
  Reason given;
  /// Why `range` is narrower than `observed`, when no pin is behind that.
  Reason clamp;
  /// The finest scale that its producer can write.
  float least_scale = 0;

  bool pinned() const { return pinned_by.valid(); }
};

struct Planning {
  const PreparedModel& prepared;
  const Settings& settings;
  const Statistics* statistics;
  const PortRoles& roles;
  Plan& whole;
  SubgraphId id;
  const Subgraph& graph = prepared.model().subgraphs[id];
  const Connectivity& links = prepared.connectivity(id);
  SubgraphPlan& plan = whole.subgraphs[id];
  IdVector<TensorId, TensorFacts> facts = IdVector<TensorId, TensorFacts>(graph.tensors.size());
  IdVector<TensorId, bool> is_input = IdVector<TensorId, bool>(graph.tensors.size());
  std::set<OpId> overruled = {};
  std::set<TensorId> float_ports = {};
  /// Tensors that came quantized and are planned like float ones.
  IdVector<TensorId, bool> adopted = IdVector<TensorId, bool>(graph.tensors.size());
  /// The uint8 ops that a rule makes int8.
  std::set<OpId> converted = {};
  /// The carriers that a rule lets carry integers, and what they ask of their operands.
  std::set<OpId> carriers = {};
  std::map<ConsumerOperand, Demand> carried = {};

  TensorRef ref(TensorId tensor) const { return {id, tensor}; }
  OpRef ref(OpId op) const { return {id, op}; }
  bool is_float(TensorId tensor) const {
    return tensor.valid() && (graph.tensors[tensor].type == DataType::FLOAT32 || adopted[tensor]);
  }
  /// The form that an adopted activation came in; unchanged for any other tensor.
  Form stored_form(TensorId tensor) const;
  /// The finest parameters that cover `range`.
  Form fitted(Range range, DataType type, bool symmetric, float least_scale) const;
  bool is_constant(TensorId tensor) const { return prepared.is_constant(ref(tensor)); }
  /// The op that writes a tensor: kInputOp for an input, nothing for a constant or a variable.
  std::optional<OpId> writer(TensorId tensor) const;

  /// These take kInputOp and kOutputOp too.
  bool is_static(OpId op) const { return plan.op(op).scheme.mode() == Mode::kStatic; }
  /// The type of an op's activations: FLOAT32 unless it is static.
  DataType activation_type(OpId op) const;
  /// The scale rule that binds an op: kFree unless it is static.
  ScaleRule scale_rule(OpId op) const;

  /// Whether an operand is a float tensor that a static op stores like an activation.
  bool is_data(const Op& op, int operand) const;
  std::vector<TensorId> data_inputs(const Op& op) const;
  /// Those and its float outputs.
  std::vector<TensorId> data_tensors(const Op& op) const;

  /// The facts of a tensor; a constant's values are summarised on first use.
  TensorFacts& facts_of(TensorId tensor);
};

/// How far a guard lifts an op.
enum class Lift { kInt16, kFloat };

/// Gives a static op int16 activations, or float where that is asked or int16 cannot be had.
/// An op that the recipe overrules only gets `why` added to its reason.
void lift(Planning& planning, OpId op, Lift level, const Reason& why);

/// Makes an op float for a reason that no recipe can overrule.
void leave_float(Planning& planning, OpId op, Reason why);

/// Keeps one input or output float. That is a refusal if --io asked for integers by name.
void leave_port_float(Planning& planning, TensorId port, Reason why);

/// Fixes the ranges of the ports that a role or a limit bounds. Part of gather_ranges().
void bound_ports(Planning& planning);

// The stages, in order.
void choose_schemes(Planning& planning, const RuleMatcher& matcher, std::set<RuleId>& deciding);
void gather_ranges(Planning& planning);
void clamp_sentinels(Planning& planning);
/// Narrows the ranges that are still as observed, by the recipe's method.
void choose_ranges(Planning& planning, RangeChoice choice);
void protect_divisors(Planning& planning);
void protect_outputs(Planning& planning);
void avoid_unbounded_values(Planning& planning);
void refine_ranges(Planning& planning);
void collect_demands(Planning& planning);
void refuse_rare_extremes(Planning& planning);
void warn_of_constant_state(Planning& planning);
void write_instructions(Planning& planning);

/// After every subgraph: adds the buffer copies, and the cost of all constant data.
void share_constant_data(const PreparedModel& prepared, Plan& plan);

}  // namespace ql
