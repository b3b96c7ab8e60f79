// Gives each op the scheme of the rule that wins it, unless the op has nothing that the scheme
// could work on.

#include "core/ops/carriers.h"
#include "core/ops/kernel_limits.h"
#include "core/plan/planning.h"
#include "core/plan/recurrent_demands.h"
#include "core/plan/stored_forms.h"
#include "core/recipe/matching.h"
#include "core/recipe/support.h"

namespace ql {
namespace {

/// Why an op is outside any recipe's reach; empty if it is not.
Reason why_untouchable(const Planning& planning, OpId id) {
  const Op& op = planning.graph.ops[id];
  const OpRef ref = planning.ref(id);
  const auto is_float = [&](TensorId tensor) { return planning.is_float(tensor); };
  if (op.outputs.size() == 1 && op.outputs[0].valid() && planning.is_constant(op.outputs[0])) {
    const bool unpacks = op.code == OpCode::DEQUANTIZE || op.code == OpCode::DENSIFY;
    return {Cause::kNothingToDo, "{} only {} a constant.", ref, unpacks ? "unpacks" : "prepares"};
  }
  if (planning.converted.contains(id)) return {};
  if (is_carrier(op.code) &&
      (std::ranges::any_of(op.inputs, is_float) || std::ranges::any_of(op.outputs, is_float))) {
    return {};
  }
  for (int i = 0; i < std::ssize(op.inputs); ++i) {
    if (op.inputs[i].valid() && planning.graph.tensors[op.inputs[i]].is_quantized() &&
        role_of(planning.graph, op, i) == Role::kData) {
      return {Cause::kNothingToDo, "{} came quantized and keeps its parameters.", ref};
    }
  }
  if (op.code == OpCode::QUANTIZE ||
      (std::ranges::none_of(op.inputs, is_float) && std::ranges::none_of(op.outputs, is_float))) {
    return {Cause::kNothingToDo, "{} has no float tensor to quantize.", ref};
  }
  return {};
}

/// Why the whole subgraph stays as it is; empty if it does not.
Reason why_excluded(const Planning& planning) {
  const auto& chosen = planning.settings.recipe.subgraphs;
  if (!chosen.empty() && std::ranges::count(chosen, planning.id) == 0) {
    return {Cause::kRule, "The recipe's list of subgraphs leaves out subgraph {}.",
            planning.id.value};
  }
  const std::optional<OpRef> caller = planning.prepared.caller(planning.id);
  if (!caller) return {};
  const Op& op = planning.prepared.model().op(*caller);
  if (op.code == OpCode::CALL_ONCE || (is_carrier(op.code) && !is_opaque_composite(op))) return {};
  return {Cause::kNoKernel, "It is part of {}, which runtimes expect to find unchanged.", *caller};
}

bool has_usable_scales(const Op& op, const Tensor& weights, const Scheme& scheme) {
  const Quantization& stored = weights.quantization;
  const bool per_channel_kernel =
      find_traits(op.code)->weights.per_channel & kernel_for(*find_traits(op.code), scheme);
  return weights.type == DataType::INT8 && !stored.blocks && !weights.sparsity &&
         op.code != OpCode::EMBEDDING_LOOKUP && !quantization_problem(weights) &&
         std::ranges::all_of(stored.zero_points, [](int64_t zero) { return zero == 0; }) &&
         (!stored.per_channel() ||
          (per_channel_kernel && stored.axis == channel_axis(op, weights)));
}

/// Why the op's weights or bias rule the scheme out; empty if they do not.
Reason why_weights_stay(const Planning& planning, OpId id, const Scheme& scheme, RuleId rule) {
  const Op& op = planning.graph.ops[id];
  const OpRef ref = planning.ref(id);
  const WeightTraits& traits = find_traits(op.code)->weights;
  const TensorId weights = op.input(traits.operand);
  if (!weights.valid()) return {};
  const Tensor& tensor = planning.graph.tensors[weights];
  const bool is_static = scheme.mode() == Mode::kStatic;

  if (!planning.is_float(weights) &&
      !(is_static && planning.is_constant(weights) && tensor.is_quantized() &&
        has_usable_scales(op, tensor, scheme))) {
    return {is_static ? Cause::kNoKernel : Cause::kNothingToDo,
            "{} stays as it is, because its weights came as {} and keep their parameters.", ref,
            type_name(tensor.type)};
  }
  if (planning.is_float(weights) && !planning.is_constant(weights) &&
      (!is_static || (scheme.weights->bits != 8 && op.code != OpCode::BATCH_MATMUL))) {
    return {Cause::kNoKernel, "{} stays float, because its weights {} are not stored in the model.",
            ref, planning.ref(weights)};
  }
  // AI Edge Quantizer applies this threshold to the ops that can have a bias, and to no others.
  if (traits.bias_operand >= 0 && planning.is_constant(weights) &&
      tensor.elements() < scheme.min_weight_elements) {
    Scheme anyway = scheme;
    anyway.min_weight_elements = 0;
    return Reason(Cause::kRule, "{} stays float: it has {} weights, and {} asks for at least {}.",
                  ref, tensor.elements(), rule, scheme.min_weight_elements)
        .fixed_by(SetScheme{{ref}, anyway});
  }
  const TensorId bias = op.input(traits.bias_operand);
  if (is_static && bias.valid() &&
      !(planning.is_float(bias) && planning.is_constant(bias) &&
        planning.graph.tensors[bias].elements() == tensor.shape[channel_axis(op, tensor)])) {
    return {Cause::kNoKernel,
            "{} stays float, because its bias {} is not a float constant with a "
            "value per channel.",
            ref, planning.ref(bias)};
  }
  return {};
}

/// A static op needs operands to read and, unless it yields indices or truth values, a result.
bool is_well_formed(const Planning& planning, const Op& op, const Scheme& scheme) {
  if (op.outputs.empty() || !op.outputs.front().valid()) return false;
  const size_t inputs = planning.data_inputs(op).size();
  const OpTraits& traits = *find_traits(op.code);
  if (scheme.mode() != Mode::kStatic) {
    return planning.is_float(op.outputs.front()) &&
           (op.code == OpCode::EMBEDDING_LOOKUP || inputs > 0);
  }
  if (traits.has_weights() && !planning.is_float(op.outputs.front())) return false;
  return traits.rule == ScaleRule::kSameAsInput ? inputs == 1 : inputs > 0;
}

Reason why_no_rule(const Planning& planning, OpId id,
                   const std::vector<RuleMatcher::Candidate>& candidates) {
  const OpRef ref = planning.ref(id);
  Reason reason = candidates.empty()
                      ? Reason(Cause::kNoRule, "{} stays float, because no rule matches it.", ref)
                      : Reason(Cause::kNoKernel, "{} stays float: {} matches it, but {}.", ref,
                               candidates.back().rule, *candidates.back().obstacle);
  const bool weights_only =
      !candidates.empty() &&
      planning.settings.recipe.rules[candidates.back().rule].scheme.mode() != Mode::kStatic;
  for (const Scheme& scheme :
       {weights_only ? Scheme::make_dynamic() : Scheme::make_static(), Scheme::make_static()}) {
    if (!why_unsupported(planning.graph, id, scheme, planning.settings.target)) {
      return reason.fixed_by(SetScheme{{ref}, scheme});
    }
  }
  return reason;
}

/// Scales per channel become one per tensor where the recipe or the kernel wants that.
void settle_granularity(const Planning& planning, OpId id, OpPlan& decided) {
  const OpTraits& traits = *find_traits(planning.graph.ops[id].code);
  TensorConfig& weights = *decided.scheme.weights;
  if (weights.granularity != Granularity::kChannel || weights.kind == NumberKind::kFloat) return;
  if (!planning.settings.recipe.per_channel) {
    Scheme plain = decided.scheme;
    plain.weights->granularity = Granularity::kTensor;
    if (const auto obstacle =
            why_unsupported(planning.graph, id, plain, planning.settings.target)) {
      decided.reason.then("The recipe turns scales per channel off, but {}.", *obstacle);
      return;
    }
    decided.reason.then("The recipe turns scales per channel off.");
  } else if (decided.scheme.integer_compute && !decided.scheme.skip_checks &&
             !(traits.weights.per_channel & kernel_for(traits, decided.scheme))) {
    decided.reason.then("Its kernel reads only one scale for all the weights.");
  } else {
    return;
  }
  weights.granularity = Granularity::kTensor;
}

void choose_scheme(Planning& planning, OpId id, const RuleMatcher& matcher) {
  const OpRef ref = planning.ref(id);
  const auto candidates = matcher.candidates(planning.prepared.model(), ref);
  OpPlan& decided = planning.plan.op(id);
  decided.rule = RuleMatcher::winner(candidates);
  if (!decided.rule.valid())
    return leave_float(planning, id, why_no_rule(planning, id, candidates));

  const Scheme& scheme = planning.settings.recipe.rules[decided.rule].scheme;
  if (scheme.mode() == Mode::kFloat) {
    return leave_float(planning, id,
                       Reason(Cause::kRule, "{} stays float, as {} asks.", ref, decided.rule)
                           .fixed_by(RemoveRule{decided.rule}));
  }
  const Op* op = id.valid() ? &planning.graph.ops[id] : nullptr;
  if (op != nullptr && is_carrier(op->code)) {
    planning.carriers.insert(id);
    decided.reason = {Cause::kNothingToDo, "{} only copies values, and {} lets them be integers.",
                      ref, decided.rule};
    return;
  }
  decided.scheme = scheme;
  if (op != nullptr) {
    Reason why = is_recurrent(op->code) ? why_recurrent_op_stays(planning, id, scheme)
                                        : why_weights_stay(planning, id, scheme, decided.rule);
    if (!why.empty()) return leave_float(planning, id, std::move(why));
    if (!is_well_formed(planning, *op, scheme)) {
      return leave_float(planning, id,
                         {Cause::kNoKernel,
                          "{} stays float, because it does not "
                          "have the operands that its integer kernel takes.",
                          ref});
    }
  }
  const int operand = op != nullptr ? find_traits(op->code)->weights.operand : -1;
  const bool weighted = op != nullptr && op->input(operand).valid() &&
                        !(planning.is_static(id) && planning.is_data(*op, operand));
  if (!weighted) decided.scheme.weights.reset();
  decided.reason = {Cause::kRule, "{} is {}, as {} asks.", ref, describe(decided.scheme),
                    decided.rule};
  if (planning.converted.contains(id)) decided.reason.then("It came as uint8.");
  if (weighted) settle_granularity(planning, id, decided);
  if (candidates.back().obstacle) {
    decided.reason.then("{} matches too, but {}.", candidates.back().rule,
                        *candidates.back().obstacle);
  }
}

void choose_port_scheme(Planning& planning, OpId id, const RuleMatcher& matcher) {
  OpPlan& decided = planning.plan.op(id);
  const std::optional<DataType> io = planning.settings.io;
  if (const std::optional<OpRef> caller = planning.prepared.caller(planning.id)) {
    decided.reason = {Cause::kTypeBoundary, "{} decides how tensors pass in and out.", *caller};
  } else if (!io) {
    choose_scheme(planning, id, matcher);
  } else {
    decided.reason = {Cause::kRule, "The settings make inputs and outputs {}.", type_name(*io)};
    if (*io == DataType::FLOAT32) return;
    decided.scheme = Scheme::make_static(8, type_bits(*io));
    decided.scheme.weights.reset();
    if (*io == DataType::UINT8) decided.scheme.activations->kind = NumberKind::kUnsigned;
    const auto obstacle = why_unsupported(std::nullopt, decided.scheme, planning.settings.target);
    if (obstacle && id == kInputOp) {
      planning.whole.refusals.push_back(
          Reason(decided.reason).then("But {}; choose another type for them.", *obstacle));
    }
  }
}

/// Where no rule speaks of inputs or of outputs, some targets give them the integer type of the
/// ops beside them, provided that those all have one.
void default_to_integer_ports(Planning& planning, OpId id) {
  const TargetTraits& target = traits_of(planning.settings.target);
  OpPlan& decided = planning.plan.op(id);
  if (!target.integer_ports || decided.reason.cause != Cause::kNoRule) return;
  std::set<DataType> types;
  for (const TensorId port : id == kInputOp ? planning.graph.inputs : planning.graph.outputs) {
    if (!planning.is_float(port)) continue;
    const auto add = [&](OpId op) {
      if (op.valid()) types.insert(planning.activation_type(op));
    };
    if (id == kOutputOp) add(planning.links.producer(port));
    for (const ConsumerOperand reader : planning.links.consumers(port))
      add(id == kInputOp ? reader.op : OpId());
  }
  if (types.size() != 1 || types.contains(DataType::FLOAT32)) return;
  decided.scheme = Scheme::make_static(8, type_bits(*types.begin()));
  decided.scheme.weights.reset();
  decided.reason = {Cause::kRule, "No rule matches {}, so on {} it is {}, like the ops beside it.",
                    planning.ref(id), target.title, type_name(*types.begin())};
}

}  // namespace

void choose_schemes(Planning& planning, const RuleMatcher& matcher, std::set<RuleId>& deciding) {
  const Reason excluded = why_excluded(planning);
  if (excluded.empty()) planning.converted = adopt_quantized_tensors(planning, matcher);
  for (OpId id = kInputOp; id.value < std::ssize(planning.graph.ops); ++id.value) {
    if (Reason why = id.valid() ? why_untouchable(planning, id) : Reason(); !why.empty()) {
      leave_float(planning, id, std::move(why));
    } else if (!excluded.empty()) {
      leave_float(planning, id, excluded);
    } else if (id.valid()) {
      choose_scheme(planning, id, matcher);
    } else {
      choose_port_scheme(planning, id, matcher);
    }
    deciding.insert(planning.plan.op(id).rule);
  }
  for (const OpId ports : {kInputOp, kOutputOp}) default_to_integer_ports(planning, ports);
  dissolve_quantizers(planning);
}

}  // namespace ql
