// Walks the ops in order and records what each writes and what it asks of each operand. Parameters
// travel forwards through ops that keep their input's scale, and backwards from ops that impose
// their result's scale on all operands. No conflict is resolved here.

#include "core/ops/kernel_limits.h"
#include "core/plan/planning.h"
#include "core/plan/recurrent_demands.h"
#include "core/plan/requantize.h"
#include "core/plan/scale_limits.h"
#include "core/plan/stored_forms.h"
#include "core/plan/weight_demands.h"

namespace ql {
namespace {

/// The integers that an op computes in.
struct Numbers {
  DataType type;
  bool symmetric;
};

class DemandCollector {
 public:
  explicit DemandCollector(Planning& planning) : planning_(planning), graph_(planning.graph) {}

  void run() {
    if (planning_.is_static(kInputOp)) {
      for (const TensorId input : graph_.inputs) {
        if (is_quantized_port(input)) produce_freely(kInputOp, input, kLeastScale);
      }
    }
    for (const OpId id : graph_.ops.ids()) {
      std::vector<Demand> demands(graph_.ops[id].inputs.size());
      if (planning_.is_static(id)) {
        demand_static(id, demands);
      } else if (planning_.plan.ops[id].bypassed) {
        demands[0] = demand_dissolved(planning_, id);
      } else if (planning_.plan.ops[id].scheme.mode() != Mode::kFloat) {
        demand_narrow_weights(id, demands);
      }
      record(id, graph_.ops[id].inputs, demands);
    }
    std::vector<Demand> demands(graph_.outputs.size());
    for (size_t i = 0; i < demands.size() && planning_.is_static(kOutputOp); ++i) {
      if (!is_quantized_port(graph_.outputs[i])) continue;
      demands[i] =
          demand_as_it_comes(kOutputOp, graph_.outputs[i], numbers_of(kOutputOp), kLeastScale);
    }
    record(kOutputOp, graph_.outputs, demands);
  }

 private:
  Numbers numbers_of(OpId op) const {
    return {planning_.activation_type(op), planning_.plan.op(op).scheme.activations->symmetric};
  }
  bool is_quantized_port(TensorId id) const {
    return planning_.is_float(id) && !planning_.float_ports.contains(id) && !keeps_its_type(id);
  }
  /// A port that came quantized changes only if the settings name a type.
  bool keeps_its_type(TensorId port) const {
    return planning_.adopted[port] &&
           (!planning_.settings.io || planning_.prepared.caller(planning_.id));
  }
  TensorPlan& plan_of(TensorId id) { return planning_.plan.tensors[id]; }

  void record(OpId op, const std::vector<TensorId>& operands, std::vector<Demand>& demands) {
    for (int32_t i = 0; i < std::ssize(operands); ++i) {
      if (!operands[i].valid()) continue;
      Demand& demand = demands[i];
      if (const auto carried = planning_.carried.find({op, i}); carried != planning_.carried.end())
        demand = carried->second;
      if (demand.reason.empty() && planning_.adopted[operands[i]] &&
          (op.valid() || keeps_its_type(operands[i]))) {
        demand.form = planning_.stored_form(operands[i]);
        demand.reason = {Cause::kNothingToDo, "{} takes it as it came.", planning_.ref(op)};
      }
      demand.consumer = {op, i};
      if (demand.form.affine() != nullptr && planning_.is_constant(operands[i]))
        demand.stored = demand.form;
      if (planning_.settings.target == Target::kMicro && demand.reason.empty() &&
          planning_.is_float(operands[i]) && planning_.is_constant(operands[i]) &&
          planning_.links.producer(operands[i]).valid()) {
        demand.form = demand.stored = {DataType::FLOAT32, UnpackedForm()};
        demand.reason = {Cause::kNoKernel,
                         "{} takes it as float, and LiteRT Micro cannot unpack it.",
                         planning_.ref(op)};
      }
      if (demand.reason.empty()) {
        demand.reason =
            planning_.is_float(operands[i])
                ? Reason(Cause::kTypeBoundary, "{} takes it as float.", planning_.ref(op))
                : Reason(Cause::kNothingToDo, "{} takes it as the {} that it is.",
                         planning_.ref(op), type_name(graph_.tensors[operands[i]].type));
      }
      plan_of(operands[i]).demands.push_back(std::move(demand));
    }
  }

  Form fitted(Range range, Numbers numbers, float least_scale) const {
    return planning_.fitted(range, numbers.type, numbers.symmetric, least_scale);
  }

  /// The same grid in the other 8-bit type, if `form` has one of them and `type` is the other.
  static std::optional<Form> with_other_sign(const Form& form, DataType type) {
    if (form.affine() == nullptr || form.type == type || type_bits(form.type) != 8 ||
        type_bits(type) != 8)
      return {};
    AffineForm shifted = *form.affine();
    if (!shifted.unmeasured.valid()) shifted.zero_point += type == DataType::UINT8 ? 128 : -128;
    return Form{type, shifted};
  }

  /// The parameters that the tensor's own pin or range calls for.
  Form own_form(TensorId id, Numbers numbers, float least_scale) {
    const TensorFacts& facts = planning_.facts_of(id);
    if (facts.exact) {
      Form form = with_other_sign(*facts.exact, numbers.type).value_or(*facts.exact);
      if (suits(form, numbers, 0)) return form;
    }
    if (!facts.range) {
      planning_.whole.provisional = true;
      return {numbers.type, AffineForm{.unmeasured = id}};
    }
    // An activation that was always zero may not stay so, and its range says nothing of its size.
    const bool silent = facts.range->magnitude() == 0 && !planning_.is_constant(id);
    return fitted(silent ? Range{-1, 1} : *facts.range, numbers,
                  facts.pinned() ? kLeastScale : least_scale);
  }

  Reason why_own_form(TensorId id, const Form& form) {
    const TensorFacts& facts = planning_.facts[id];
    const TensorRef ref = planning_.ref(id);
    if (!facts.given.empty())
      return Reason(facts.given.cause, "{} is {}.", ref, form).then(facts.given);
    if (facts.pinned()) {
      return Reason(Cause::kPinned, "{} is {}, as the pin on {} asks.", ref, form,
                    planning_.ref(facts.pinned_by))
          .fixed_by(SetPin{planning_.ref(facts.pinned_by)});
    }
    if (!facts.range)
      return {Cause::kMeasured, "{} is {}, with a scale from its own range.", ref, form};
    if (!facts.clamp.empty())
      return Reason(Cause::kGuard, "{} is {}.", ref, form).then(facts.clamp);
    return {Cause::kMeasured, "{} is {}, from its range [{}, {}].", ref, form, facts.range->min,
            facts.range->max};
  }

  static bool suits(const Form& form, Numbers numbers, float least_scale) {
    const AffineForm* affine = form.affine();
    return affine != nullptr && form.type == numbers.type &&
           (!numbers.symmetric || affine->zero_point == 0) &&
           (affine->unmeasured.valid() || affine->scale >= least_scale);
  }

  /// For an operand whose parameters the op does not mind: those it is produced with, if they suit.
  Demand demand_as_it_comes(OpId op, TensorId id, Numbers numbers, float least_scale) {
    const Form& produced = plan_of(id).produced;
    const OpRef ref = planning_.ref(op);
    const TensorFacts& facts = planning_.facts_of(id);
    if (!facts.pinned()) {
      const Form offered = with_other_sign(produced, numbers.type).value_or(produced);
      if (suits(offered, numbers, least_scale)) {
        return {
            .form = offered,
            .reason = {Cause::kRule, "{} takes {} at any scale.", ref, type_name(numbers.type)}};
      }
    }
    Demand demand = {.form = own_form(id, numbers, least_scale)};
    if (demand.form != own_form(id, numbers, kLeastScale)) {
      demand.reason = {Cause::kGuard, "{} needs {}, because its kernels reject a finer scale.", ref,
                       demand.form};
    } else {
      const Reason own = why_own_form(id, demand.form);
      demand.reason =
          Reason(own.cause, "{} takes {}{}.", ref,
                 numbers.symmetric && numbers.type == DataType::INT8 ? "symmetric " : "",
                 type_name(numbers.type))
              .then(own);
    }
    return demand;
  }

  void produce(TensorId id, Form form, Reason why, bool statistics_unused) {
    TensorPlan& plan = plan_of(id);
    plan.produced = std::move(form);
    plan.origin = std::move(why);
    plan.statistics_unused = statistics_unused;
    if (statistics_unused) plan.origin.then("Its own statistics are not needed.");
  }

  void produce_freely(OpId op, TensorId id, float least_scale, float neighbours_scale = 0) {
    const Numbers numbers = numbers_of(op);
    const TensorFacts& facts = planning_.facts[id];
    planning_.facts[id].least_scale = least_scale;
    if (facts.range && facts.range->magnitude() == 0 && neighbours_scale > 0) {
      const Form form = {numbers.type, AffineForm{std::max(neighbours_scale, least_scale)}};
      return produce(
          id, form,
          {Cause::kGuard, "{} was zero in every sample, so it is {} like the operands of {}.",
           planning_.ref(id), form, planning_.ref(op)},
          false);
    }
    Form form = own_form(id, numbers, planning_.overruled.contains(op) ? kLeastScale : least_scale);
    Reason why = why_own_form(id, form);
    if (const Form finest = own_form(id, numbers, kLeastScale); finest != form) {
      why.cause = Cause::kGuard;
      why.then(
             "A guard widens the scale from {}, which the kernels of {} would reject or abort on.",
             finest.affine()->scale, planning_.ref(op))
          .fixed_by(Overrule{{planning_.ref(op)}});
    }
    produce(id, std::move(form), std::move(why), false);
  }

  /// Sets the demands on all data operands to `form`.
  void demand_everywhere(const Op& op, std::vector<Demand>& demands, const Form& form,
                         const Reason& why) {
    for (int i = 0; i < std::ssize(op.inputs); ++i) {
      if (planning_.is_data(op, i)) demands[i] = {.form = form, .reason = why};
    }
  }

  void demand_same_as_input(OpId id, std::vector<Demand>& demands) {
    const Op& op = graph_.ops[id];
    const OpRef ref = planning_.ref(id);
    const TensorId input = planning_.data_inputs(op).front();
    const TensorId first = op.outputs.front();
    const bool pinned = op.outputs.size() == 1 && planning_.facts[first].pinned();
    Demand demand;
    if (pinned) {
      demand.form = own_form(first, numbers_of(id), kLeastScale);
      demand.reason = Reason(Cause::kSharedScale,
                             "{} keeps its input's scale, so it needs that of its result.", ref)
                          .then(why_own_form(first, demand.form));
    } else {
      demand = demand_as_it_comes(id, input, numbers_of(id), kLeastScale);
    }
    demand_everywhere(op, demands, demand.form, demand.reason);
    for (const TensorId output : op.outputs) {
      if (!planning_.is_float(output)) continue;
      produce(output, demand.form,
              pinned ? why_own_form(output, demand.form)
                     : Reason(Cause::kSharedScale,
                              "{} is {}, because {} keeps the scale of its input {}.",
                              planning_.ref(output), demand.form, ref, planning_.ref(input)),
              true);
    }
  }

  /// The form that all activations among `inputs` come in, if it also holds `range`. Taking it
  /// saves their requantizes and loses nothing, unless a lone producer could have written finer.
  std::optional<Form> common_form(OpId id, const std::vector<TensorId>& inputs,
                                  std::optional<Range> range) {
    std::set<TensorId> activations;
    bool constants = false;
    for (const TensorId input : inputs) {
      constants |= planning_.is_constant(input);
      if (!planning_.is_constant(input)) activations.insert(input);
    }
    if (activations.empty()) return {};
    const TensorId first = *activations.begin();
    const Form& form = plan_of(first).produced;
    const OpId producer = planning_.links.producer(first);
    if (!suits(form, numbers_of(id), kLeastScale) ||
        std::ranges::any_of(activations,
                            [&](TensorId each) { return plan_of(each).produced != form; }) ||
        (activations.size() == 1 && producer.valid() &&
         planning_.scale_rule(producer) == ScaleRule::kFree &&
         planning_.links.consumers(first).size() == 1 &&
         planning_.is_float(graph_.ops[id].outputs.front()))) {
      return {};
    }
    if (!constants) return form;
    if (!range || form.affine()->unmeasured.valid()) return {};
    const Range held = form.affine()->parameters().range(grid_of(form.type));
    const float step = form.affine()->scale;
    return range->min >= held.min - step && range->max <= held.max + step ? std::optional(form)
                                                                          : std::nullopt;
  }

  /// An operand that a pin gave a scale about as good as the result's own. Taking that scale keeps
  /// the operand free of a requantize when refinement moves the result's range a little.
  TensorId operand_pinned_to_fit(OpId id, const std::vector<TensorId>& inputs, TensorId output) {
    const TensorFacts& result = planning_.facts[output];
    if (!planning_.is_float(output) || result.pinned() || !result.range) return {};
    const float share = result.range == result.observed ? 1 : 0.8F;
    for (const TensorId input : inputs) {
      const Form& form = plan_of(input).produced;
      if (!suits(form, numbers_of(id), kLeastScale) || !inherits_pin(planning_, input)) continue;
      const Range held = form.affine()->parameters().range(grid_of(form.type));
      const float step = form.affine()->scale;
      if (held.min - step <= share * result.range->min &&
          held.max + step >= share * result.range->max &&
          held.width() <= 2 * result.range->joined({}).width()) {
        return input;
      }
    }
    return {};
  }

  void demand_same_as_output(OpId id, std::vector<Demand>& demands) {
    const Op& op = graph_.ops[id];
    const OpRef ref = planning_.ref(id);
    const TensorId output = op.outputs.front();
    const std::vector<TensorId> inputs = planning_.data_inputs(op);
    const bool real_result = planning_.is_float(output);
    TensorId widest = inputs.front();
    std::optional<Range> joined = Range();
    for (const TensorId input : inputs) {
      const std::optional<Range> range = planning_.facts_of(input).range;
      joined = range && joined ? std::optional(joined->joined(*range)) : std::nullopt;
      if (joined && range->magnitude() > planning_.facts[widest].range->magnitude()) widest = input;
    }

    if (const TensorId lead = operand_pinned_to_fit(id, inputs, output); lead.valid()) {
      const Form form = plan_of(lead).produced;
      const Reason why(
          Cause::kSharedScale,
          "{} needs all its operands at one scale, and takes the one that a pin gives {}: {}.", ref,
          planning_.ref(lead), form);
      demand_everywhere(op, demands, form, why);
      return produce(output, form, why, true);
    }
    const std::optional<Form> common =
        real_result && planning_.facts[output].pinned()
            ? std::nullopt
            : common_form(id, inputs, real_result ? planning_.facts[output].range : joined);
    const Form form = common        ? *common
                      : real_result ? own_form(output, numbers_of(id), kLeastScale)
                      : joined
                          ? fitted(*joined, numbers_of(id), kLeastScale)
                          : Form{numbers_of(id).type, AffineForm{.unmeasured = inputs.front()}};
    planning_.whole.provisional |= form.affine()->unmeasured.valid();
    // Comparison kernels turn their operands into multiples of 1/256 by a factor that is below 1.
    if (const float scale = form.affine()->scale;
        !real_result && scale > 0 && (scale < 1.0F / 256 || scale >= 1)) {
      return leave_float(
          planning_, id,
          {Cause::kNoKernel,
           "{} stays float, because its integer kernel compares wrongly at a scale of {}.", ref,
           scale});
    }
    Reason why(Cause::kSharedScale, "{} needs all its operands at one scale: {}.", ref, form);
    if (real_result && !planning_.facts[output].given.empty()) {
      why.then("That is the scale of {}.", planning_.ref(output))
          .then(planning_.facts[output].given);
    } else if (real_result && planning_.facts[output].pinned()) {
      why.then("The pin on {} sets it.", planning_.ref(planning_.facts[output].pinned_by));
    } else if (!common && joined) {
      why.then("The widest of them is {}.", planning_.ref(widest));
    }
    demand_everywhere(op, demands, form, why);
    if (!real_result) return;
    produce(output, form,
            common ? Reason(Cause::kSharedScale, "{} is {}, as all the operands of {} are.",
                            planning_.ref(output), form, ref)
                   : why_own_form(output, form),
            common.has_value());
  }

  /// Demands each data operand as it comes, and returns their scales, with 0 for unknown ones.
  std::vector<float> demand_data(OpId id, std::vector<Demand>& demands, float output_scale) {
    const Op& op = graph_.ops[id];
    const Numbers numbers = numbers_of(id);
    const float least = planning_.overruled.contains(id)
                            ? kLeastScale
                            : least_input_scale(op, numbers.type, output_scale);
    std::vector<float> scales;
    for (int i = 0; i < std::ssize(op.inputs); ++i) {
      if (!planning_.is_data(op, i)) continue;
      const bool weights =
          role_of(graph_, op, i) == Role::kWeight && op.code != OpCode::BATCH_MATMUL;
      demands[i] = demand_as_it_comes(id, op.inputs[i],
                                      weights ? Numbers{DataType::INT8, true} : numbers, least);
      scales.push_back(demands[i].form.affine()->scale);
    }
    return scales;
  }

  void place(const Op& op, WeightDemands& wanted, std::vector<Demand>& demands) {
    const WeightTraits& traits = find_traits(op.code)->weights;
    if (!wanted.weights.reason.empty()) demands[traits.operand] = std::move(wanted.weights);
    if (op.input(traits.bias_operand).valid())
      demands[traits.bias_operand] = std::move(wanted.bias);
  }

  void demand_free(OpId id, std::vector<Demand>& demands) {
    const Op& op = graph_.ops[id];
    const OpTraits& traits = *find_traits(op.code);
    const std::vector<float> scales = demand_data(id, demands, 0);
    float least = least_output_scale(op, planning_.activation_type(id), scales);
    if (traits.has_weights()) {
      int input = 0;
      while (!planning_.is_data(op, input)) ++input;
      WeightDemands wanted =
          demand_weights(planning_, id, demands[input].form, demands[traits.weights.operand].form);
      least = std::max(least, wanted.least_output_scale);
      place(op, wanted, demands);
    }
    const TensorId output = op.outputs.front();
    if (!planning_.is_float(output)) return;
    if (traits.rule == ScaleRule::kFixed) {
      const FixedScale fixed = traits.fixed_scale(planning_.activation_type(id));
      const Form form = {planning_.activation_type(id), AffineForm{fixed.scale, fixed.zero_point}};
      return produce(output, form,
                     {Cause::kFixedScale, "{} is {}, which the kernel of {} dictates.",
                      planning_.ref(output), form, planning_.ref(id)},
                     true);
    }
    produce_freely(id, output, least, std::ranges::max(scales));
    if (op.code == OpCode::ADD || op.code == OpCode::SUB)
      demand_data(id, demands, plan_of(output).produced.affine()->scale);
  }

  void demand_static(OpId id, std::vector<Demand>& demands) {
    if (is_recurrent(graph_.ops[id].code)) {
      demand_data(id, demands, 0);
      produce_freely(id, graph_.ops[id].outputs.front(), kLeastScale);
      return demand_integer_recurrence(planning_, id, demands);
    }
    switch (planning_.scale_rule(id)) {
      case ScaleRule::kSameAsInput: return demand_same_as_input(id, demands);
      case ScaleRule::kSameAsOutput: return demand_same_as_output(id, demands);
      default: return demand_free(id, demands);
    }
  }

  void demand_narrow_weights(OpId id, std::vector<Demand>& demands) {
    const Op& op = graph_.ops[id];
    const OpRef ref = planning_.ref(id);
    if (is_recurrent(op.code)) return demand_narrow_recurrence(planning_, id, demands);
    WeightDemands wanted = demand_weights(planning_, id, {}, {});
    place(op, wanted, demands);
    if (wanted.transform == TransformedForm()) return;
    const Form form = {DataType::FLOAT32, wanted.transform};
    if (op.code == OpCode::EMBEDDING_LOOKUP) {
      return produce(op.outputs.front(), form,
                     {Cause::kRule, "{} looks up rows that are stored as {}.", ref, form}, false);
    }
    demands[0] = {.form = form,
                  .reason = {Cause::kRule, "{} has weights that expect {}, under {}.", ref, form,
                             planning_.plan.ops[id].rule}};
  }

  Planning& planning_;
  const Subgraph& graph_;
};

}  // namespace

void collect_demands(Planning& planning) { DemandCollector(planning).run(); }

}  // namespace ql
