#include "core/plan/recurrent_demands.h"

#include <cmath>

#include "core/calibration/statistics.h"
#include "core/ops/recurrent.h"
#include "core/plan/scale_limits.h"
#include "core/plan/weight_demands.h"

namespace ql {
namespace {

using enum schema::TensorType;
using Lstm = LstmOperands;
using Svdf = SvdfOperands;

/// For int16 values that unseen data, or a part of a sum, may take beyond their calibrated range.
constexpr float kHeadroom = 2;

bool is_integer_recurrence(const Planning& planning, OpId id) {
  return planning.is_static(id) && is_recurrent(planning.graph.ops[id].code);
}

/// The largest magnitude of a value inside an LSTM; nothing before calibration.
std::optional<float> inner_magnitude(const Planning& planning, OpId id, int index) {
  if (planning.statistics == nullptr) return {};
  const auto& ranges = planning.statistics->contents().inner_ranges;
  const auto found = ranges.find({planning.ref(id), index});
  return found == ranges.end() ? std::nullopt : std::optional(found->second.magnitude());
}

/// Of an LSTM's cell or an SVDF's memory. A pin on the state tensor comes first.
std::optional<float> state_magnitude(const Planning& planning, OpId id) {
  const Op& op = planning.graph.ops[id];
  const bool lstm = is_lstm(op.code);
  const TensorFacts& facts = planning.facts[op.inputs[lstm ? Lstm::kCellState : Svdf::kState]];
  if (lstm && !facts.pinned()) return inner_magnitude(planning, id, Lstm::kInnerCell);
  return facts.range ? std::optional(facts.range->magnitude()) : std::nullopt;
}

class IntegerRecurrence {
 public:
  IntegerRecurrence(Planning& planning, OpId id, std::vector<Demand>& demands)
      : planning_(planning),
        id_(id),
        op_(planning.graph.ops[id]),
        ref_(planning.ref(id)),
        demands_(demands),
        result_(planning.plan.tensors[op_.outputs[0]]),
        input_scale_(demands[0].form.affine()->scale) {}

  void lstm() {
    const bool projects = op_.input(Lstm::kProjection).valid();
    if (projects && op_.options.real("proj_clip") > 0) centre_result();
    const Form result = result_.produced;
    planning_.facts[op_.outputs[0]].given = {
        Cause::kSharedScale, "{} writes its result and its state at one scale.", ref_};
    state(Lstm::kOutputState, result, planning_.facts[op_.outputs[0]].given);
    cell_state();

    std::vector<Form>& inner = planning_.plan.ops[id_].intermediates;
    inner.resize(Lstm::kInnerHidden + 1);
    for (int gate = op_.input(Lstm::kInputWeights).valid() ? 0 : 1; gate < Lstm::kGates; ++gate) {
      weights(Lstm::kRecurrentWeights + gate, INT8);
      if (!Lstm::has_norms(op_)) {
        weights_and_bias(Lstm::kInputWeights + gate, INT8, Lstm::kBiases + gate, input_scale_);
        continue;
      }
      weights(Lstm::kInputWeights + gate, INT8);
      weights_and_bias(Lstm::kNorms + gate, INT16, Lstm::kBiases + gate, Lstm::kNormalisedScale);
      inner[gate] = symmetric(INT16, inner_magnitude(planning_, id_, gate), kHeadroom);
    }
    // The kernel reads the input gate's parameters even where it has no such gate.
    if (inner[0].unchanged()) inner[0] = inner[1];
    for (int i = Lstm::kPeepholes; i < Lstm::kBiases; ++i) weights(i, INT16);
    // Releases of LiteRT disagree on the sign of this zero point before a projection, so it is 0.
    inner.back() =
        projects ? symmetric(INT8, inner_magnitude(planning_, id_, Lstm::kInnerHidden), 1) : result;
    if (projects)
      weights_and_bias(Lstm::kProjection, INT8, Lstm::kProjectionBias, scale_of(inner.back()));
  }

  void svdf() {
    planning_.facts[op_.outputs[0]].given = {
        Cause::kFixedScale, "{} applies its RELU by saturating at a zero point of -128.", ref_};
    if (const std::optional<Range> range = planning_.facts[op_.outputs[0]].range;
        range && result_.produced.affine()->zero_point != -128) {
      result_.produced = {INT8, AffineForm{std::max(range->max / 255, kLeastScale), -128}};
      result_.origin = planning_.facts[op_.outputs[0]].given;
    }
    const Form memory = symmetric(INT16, state_magnitude(planning_, id_), kHeadroom);
    state(Svdf::kState, memory,
          {Cause::kMeasured, "{} keeps its memory as {}, with room for twice its range.", ref_,
           memory});
    weights(Svdf::kFeatureWeights, INT8);
    // A unit adds up `rank` rows of products of two int16 values in 32 bits, half of them for the
    // bias.
    const float row =
        std::ranges::max(planning_.prepared.summary(operand(Svdf::kTimeWeights), 0).magnitude);
    const auto rank = static_cast<float>(op_.options.integer("rank"));
    weights_and_bias(Svdf::kTimeWeights, INT16, Svdf::kBias, scale_of(memory), rank * row / 32768);
  }

 private:
  static float scale_of(const Form& form) { return form.affine()->scale; }
  TensorRef operand(int index) const { return planning_.ref(op_.inputs[index]); }
  float magnitude(int index) const {
    return planning_.prepared.summary(operand(index), -1).range(0).magnitude();
  }

  Form unmeasured(DataType type) const {
    planning_.whole.provisional = true;
    return {type, AffineForm{.unmeasured = op_.outputs[0]}};
  }

  Form symmetric(DataType type, std::optional<float> magnitude, float headroom) const {
    if (!magnitude) return unmeasured(type);
    const float bound = *magnitude > 0 ? *magnitude * headroom : 1;
    return {type, AffineForm{std::max(bound / static_cast<float>(grid_of(type).max), kLeastScale)}};
  }

  void centre_result() {
    const std::optional<Range> range = planning_.facts[op_.outputs[0]].range;
    if (!range) return;
    result_.produced = symmetric(INT8, range->magnitude(), 1);
    result_.origin = {Cause::kFixedScale, "{} is {}, because {} clips it around the integer 0.",
                      planning_.ref(op_.outputs[0]), result_.produced, ref_};
  }

  void cell_state() {
    const std::optional<float> largest = state_magnitude(planning_, id_);
    Form form = symmetric(INT16, largest, 1);
    if (largest) {
      const float power = std::exp2(std::ceil(std::log2(std::max(*largest, 1.0F)))) / 32768;
      form.detail = AffineForm{std::min(power, Lstm::kCoarsestCellScale)};
    }
    state(Lstm::kCellState, form,
          {Cause::kFixedScale, "{} keeps its cell as {}: the finest power of two that holds it.",
           ref_, form});
  }

  void state(int index, const Form& form, const Reason& why) {
    TensorPlan& plan = planning_.plan.tensors[op_.inputs[index]];
    plan.produced = form;
    plan.origin = why;
    demands_[index] = {.form = form, .reason = why};
  }

  /// Returns the scale.
  float weights(int index, DataType type, float least_scale = 0) {
    if (!op_.input(index).valid()) return 0;
    const float scale = std::max(scale_of(symmetric(type, magnitude(index), 1)), least_scale);
    const Form form = {type, AffineForm{scale}};
    demands_[index] = {.form = form,
                       .reason = {Cause::kRule, "{} has these weights stored as {}, under {}.",
                                  ref_, form, planning_.plan.ops[id_].rule}};
    return scale;
  }

  /// `factor` is the scale of what the weights multiply; 0 while that is unknown.
  void weights_and_bias(int index, DataType type, int bias, float factor, float least_scale = 0) {
    const bool biased = op_.input(bias).valid();
    if (biased && factor > 0)
      least_scale = std::max(least_scale, magnitude(bias) / factor / 0x1p29F);
    const float scale = weights(index, type, least_scale);
    if (!biased) return;
    const Form form = factor > 0 ? Form{INT32, AffineForm{scale * factor}} : unmeasured(INT32);
    demands_[bias] = {
        .form = form,
        .reason = {Cause::kSharedScale, "{} adds it to products of {}, so it needs {}.", ref_,
                   operand(index), form}};
  }

  Planning& planning_;
  OpId id_;
  const Op& op_;
  OpRef ref_;
  std::vector<Demand>& demands_;
  TensorPlan& result_;
  float input_scale_;
};

}  // namespace

Reason why_recurrent_op_stays(const Planning& planning, OpId id, const Scheme& scheme) {
  const Op& op = planning.graph.ops[id];
  const OpRef ref = planning.ref(id);
  const bool is_static = scheme.mode() == Mode::kStatic;
  if (const auto limit =
          recurrent_limit(planning.graph, op, is_static ? kA8 : kD8, planning.settings.target))
    return {Cause::kNoKernel, "{} stays float, because {}.", ref, *limit};
  if (is_static && (scheme.activations->bits != 8 || !(find_traits(op.code)->litert & kA8)))
    return {Cause::kNoKernel, "{} stays float, because it has no such integer kernel.", ref};
  for (int i = 0; i < std::ssize(op.inputs); ++i) {
    const TensorId tensor = op.inputs[i];
    const Role role = recurrent_role(op.code, i);
    if (!tensor.valid()) continue;
    if (!planning.is_float(tensor)) {
      return {Cause::kNothingToDo, "{} stays as it is, because {} is not float.", ref,
              planning.ref(tensor)};
    }
    if ((role == Role::kWeight || (is_static && role == Role::kBias)) &&
        !(planning.is_constant(tensor) && planning.graph.tensors[tensor].elements() > 0 &&
          planning.prepared.summary(planning.ref(tensor), -1).finite())) {
      return {Cause::kNoKernel, "{} stays float, because {} is not a constant of finite values.",
              ref, planning.ref(tensor)};
    }
    if (is_static && role == Role::kState &&
        (!planning.graph.tensors[tensor].is_variable || planning.writer(tensor) ||
         planning.links.consumers(tensor).size() != 1)) {
      return {Cause::kNoKernel, "{} stays float, because its state {} is also used elsewhere.", ref,
              planning.ref(tensor)};
    }
  }
  return {};
}

void check_recurrent_ranges(Planning& planning) {
  for (const OpId id : planning.graph.ops.ids()) {
    if (!is_integer_recurrence(planning, id)) continue;
    const Op& op = planning.graph.ops[id];
    const bool lstm = is_lstm(op.code);
    const std::optional<float> state = state_magnitude(planning, id);
    const bool looks_inside = lstm && (Lstm::has_norms(op) || op.input(Lstm::kProjection).valid());
    if (!state || !std::isfinite(*state) ||
        (looks_inside && !inner_magnitude(planning, id, Lstm::kInnerHidden))) {
      leave_float(planning, id,
                  {Cause::kNoStatistics,
                   "{} cannot be quantized, because the values inside it have no range; calibrate "
                   "it on samples.",
                   planning.ref(id)});
    } else if (lstm && *state > Lstm::kCoarsestCellScale * 32768) {
      lift(
          planning, id, Lift::kFloat,
          {Cause::kGuard, "Its cell reaches {}, and its integer kernel holds at most 64.", *state});
    }
  }
}

void demand_integer_recurrence(Planning& planning, OpId id, std::vector<Demand>& demands) {
  IntegerRecurrence recurrence(planning, id, demands);
  is_lstm(planning.graph.ops[id].code) ? recurrence.lstm() : recurrence.svdf();
}

void demand_narrow_recurrence(Planning& planning, OpId id, std::vector<Demand>& demands) {
  const Op& op = planning.graph.ops[id];
  const OpPlan& decided = planning.plan.ops[id];
  const bool dynamic = decided.scheme.integer_compute;
  for (int i = 0; i < std::ssize(op.inputs); ++i) {
    if (!op.inputs[i].valid() || recurrent_role(op.code, i) != Role::kWeight) continue;
    const Tensor& weights = planning.graph.tensors[op.inputs[i]];
    // The dynamic-range kernel wants peepholes in the type of the matrices, and float coefficients.
    if (dynamic ? i >= Lstm::kNorms : weights.shape.size() != 2) continue;
    Demand& demand = demands[i];
    demand.stored = weight_form(op, weights, decided.scheme);
    if (dynamic) demand.form = demand.stored;
    demand.reason = {Cause::kRule, "{} has these weights stored as {}, under {}.", planning.ref(id),
                     demand.stored, decided.rule};
  }
}

}  // namespace ql
