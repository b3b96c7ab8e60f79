// Masks and padding use huge values to mean "ignore this". Such a value must not set a scale.
//
//   scores [-4, 4] --.                          scores [-4, 4] --.
//                    ADD [-1e9, 4] - SOFTMAX  =>                 ADD [-11.5, 4] - SOFTMAX
//   mask [-1e9, 0] --'                          mask [-15.5, 0] -'
//
// Going backwards, each consumer says beyond which bounds it cannot tell its operand's values
// apart. A tensor that reaches far beyond the bounds of all its consumers is clamped to them:
// saturation then stands in for the sentinel.

#include <cmath>
#include <limits>

#include "core/calibration/statistics.h"
#include "core/plan/planning.h"
#include "core/plan/value_gaps.h"

namespace ql {
namespace {

constexpr float kNoBound = std::numeric_limits<float>::infinity();
constexpr Range kUnbounded = {-kNoBound, kNoBound};

/// A clamp must save at least two bits.
constexpr double kLeastShrink = 4;
/// Ordinary activations have long tails, which are not sentinels.
constexpr double kLeastSentinelRatio = 32;

class Clamper {
 public:
  explicit Clamper(Planning& planning)
      : planning_(planning), bounds_(planning.graph.tensors.size(), kUnbounded) {}

  void run() {
    const Subgraph& graph = planning_.graph;
    for (OpId id(std::ssize(graph.ops) - 1); id.valid(); --id.value) {
      for (const TensorId output : graph.ops[id].outputs) clamp(output);
    }
    for (const TensorId id : graph.tensors.ids()) {
      if (!planning_.links.producer(id).valid()) clamp(id);
    }
  }

 private:
  std::optional<Range> observed(TensorId id) {
    return planning_.is_float(id) ? planning_.facts_of(id).observed : std::nullopt;
  }

  /// Below e^-depth a term is lost in the result's last bit, also when several add up.
  float depth(OpId op) const {
    return planning_.activation_type(op) == DataType::INT8 ? 7.5F : 13.0F;
  }

  Range softmax_bounds(OpId id, TensorId input) {
    const Op& op = planning_.graph.ops[id];
    const float beta = op.options.has("beta") ? op.options.real("beta") : 0;
    const TensorStatistics* statistics = planning_.facts[input].statistics;
    const Shape& shape = planning_.graph.tensors[input].shape;
    if (!(beta > 0) || statistics == nullptr || shape.empty()) return kUnbounded;
    const float margin = depth(id) / beta;
    if (observed(input)->width() < kLeastShrink * margin) return kUnbounded;
    // Each row keeps at least one value that is not masked.
    const auto lowest = lowest_above_gap(*statistics, 2 * margin, 0.5 / std::max(shape.back(), 1));
    return lowest ? Range{*lowest - margin, kNoBound} : kUnbounded;
  }

  /// For an op that passes on only values within its result's range.
  Range selection_bounds(const Op& op, TensorId input, bool drops_low, bool drops_high) {
    const std::optional<Range> from = observed(input);
    const std::optional<Range> to = planning_.facts[op.outputs.front()].range;
    Range bounds = bounds_[op.outputs.front()];
    if (!from || !to) return bounds;
    const double reach = kLeastSentinelRatio * to->magnitude();
    if (drops_low && from->min < -reach && reach > 0) bounds.min = std::max(bounds.min, to->min);
    if (drops_high && from->max > reach && reach > 0) bounds.max = std::min(bounds.max, to->max);
    return bounds;
  }

  /// For operand `index` of a + b or a - b.
  Range sum_bounds(const Op& op, int index, Range result) {
    const std::optional<Range> other = observed(op.input(1 - index));
    if (!other) return kUnbounded;
    if (op.code == OpCode::ADD) return {result.min - other->max, result.max - other->min};
    if (index == 0) return {result.min + other->min, result.max + other->max};
    return {other->min - result.max, other->max - result.min};
  }

  /// For operand `index` of a product or quotient with a constant that has one value.
  Range product_bounds(const Op& op, int index, Range result) {
    const int scalar = op.input(1).valid() && planning_.is_constant(op.input(1)) ? 1 : 0;
    const TensorId variable = op.input(1 - scalar);
    const std::optional<Range> constant = observed(op.input(scalar));
    if (!constant || !observed(variable) || !planning_.is_constant(op.input(scalar)) ||
        constant->min != constant->max || constant->min == 0 ||
        (op.code == OpCode::DIV && scalar == 0)) {
      return kUnbounded;
    }
    const auto divided = [&](float by) {
      return by > 0 ? Range{result.min / by, result.max / by}
                    : Range{result.max / by, result.min / by};
    };
    const float factor = op.code == OpCode::DIV ? 1 / constant->min : constant->min;
    // In mask * -1e9 the constant is the sentinel: any value but 0 saturates the product.
    const TensorStatistics* statistics = planning_.facts[variable].statistics;
    const Range values = *observed(variable);
    if (op.code == OpCode::MUL && statistics != nullptr && (values.min >= 0 || values.max <= 0)) {
      const Range bounds =
          divided(std::copysign(smallest_nonzero(*statistics), values.min + values.max));
      if (factor < bounds.min || factor > bounds.max) return index == scalar ? bounds : kUnbounded;
    }
    return index == scalar ? kUnbounded : divided(factor);
  }

  Range tolerated(ConsumerOperand consumer) {
    if (consumer.is_graph_output() || planning_.overruled.contains(consumer.op)) return kUnbounded;
    const Op& op = planning_.graph.ops[consumer.op];
    const OpTraits* traits = find_traits(op.code);
    if (traits == nullptr || op.outputs.empty() || !planning_.is_float(op.outputs.front())) {
      return kUnbounded;
    }
    const TensorId input = op.inputs[consumer.operand];
    const Range result = bounds_[op.outputs.front()];
    const float reach = depth(consumer.op);
    switch (op.code) {
      case OpCode::SOFTMAX: return softmax_bounds(consumer.op, input);
      case OpCode::LOGISTIC:
      case OpCode::TANH: return saturation_bounds(input, {-reach, reach});
      case OpCode::EXP: {
        const std::optional<Range> values = observed(input);
        return values ? saturation_bounds(input, {values->max - reach, kNoBound}) : kUnbounded;
      }
      case OpCode::MAX_POOL_2D:
      case OpCode::REDUCE_MAX:
      case OpCode::MAXIMUM:
      case OpCode::RELU: return selection_bounds(op, input, true, false);
      case OpCode::REDUCE_MIN:
      case OpCode::MINIMUM: return selection_bounds(op, input, false, true);
      case OpCode::RELU6: return selection_bounds(op, input, true, true);
      case OpCode::ADD:
      case OpCode::SUB:
        return result == kUnbounded || consumer.operand > 1
                   ? kUnbounded
                   : sum_bounds(op, consumer.operand, result);
      case OpCode::MUL:
      case OpCode::DIV:
        return result == kUnbounded ? kUnbounded : product_bounds(op, consumer.operand, result);
      case OpCode::AVERAGE_POOL_2D:
      case OpCode::RESIZE_BILINEAR: return kUnbounded;
      default: break;
    }
    if (traits->rule != ScaleRule::kSameAsInput && traits->rule != ScaleRule::kSameAsOutput) {
      return kUnbounded;
    }
    Range widest = result;
    for (const TensorId output : op.outputs) {
      if (planning_.is_float(output)) widest = widest.joined(bounds_[output]);
    }
    return widest;
  }

  Range saturation_bounds(TensorId input, Range domain) {
    const std::optional<Range> values = observed(input);
    const float reach = std::isfinite(domain.max) ? domain.max : std::abs(domain.min);
    return values && values->magnitude() > kLeastSentinelRatio / 4 * reach ? domain : kUnbounded;
  }

  void clamp(TensorId id) {
    if (!planning_.is_float(id) || planning_.facts[id].pinned()) return;
    const auto consumers = planning_.links.consumers(id);
    // Zero must stay representable, so bounds never cross it.
    Range bounds;
    for (const ConsumerOperand consumer : consumers) {
      const Range wanted = tolerated(consumer);
      bounds = bounds.joined({std::isnan(wanted.min) ? -kNoBound : wanted.min,
                              std::isnan(wanted.max) ? kNoBound : wanted.max});
      if (bounds == kUnbounded) return;
    }
    if (consumers.empty() || !observed(id)) return;
    const Range values = *observed(id);
    const Range kept = {std::clamp(values.min, bounds.min, bounds.max),
                        std::clamp(values.max, bounds.min, bounds.max)};
    const double before = values.joined({}).width();
    const double after = kept.joined({}).width();
    if (!std::isfinite(after) || after == 0 || before < kLeastShrink * after) return;

    bounds_[id] = bounds;
    TensorFacts& facts = planning_.facts[id];
    facts.range = kept;
    const OpRef reader = planning_.ref(consumers.front().op);
    facts.clamp = {Cause::kGuard,
                   "{} reaches [{}, {}], but {} cannot tell values outside [{}, {}] "
                   "apart, so they saturate instead of setting the scale.",
                   planning_.ref(id),
                   values.min,
                   values.max,
                   reader,
                   kept.min,
                   kept.max};
    if (std::isfinite(before))
      facts.clamp.cost.bits = static_cast<float>(std::log2(after / before));
    facts.clamp.fixed_by(Overrule{{reader}});
  }

  Planning& planning_;
  /// For each clamped tensor, the bounds that it was clamped to.
  IdVector<TensorId, Range> bounds_;
};

}  // namespace

void clamp_sentinels(Planning& planning) { Clamper(planning).run(); }

void avoid_unbounded_values(Planning& planning) {
  for (OpId id = kInputOp; id.value < std::ssize(planning.graph.ops); ++id.value) {
    if (!planning.is_static(id)) continue;
    const std::vector<TensorId> tensors = id.valid() ? planning.data_tensors(planning.graph.ops[id])
                                          : id == kInputOp ? planning.graph.inputs
                                                           : planning.graph.outputs;
    for (const TensorId tensor : tensors) {
      TensorFacts& facts = planning.facts_of(tensor);
      if (!planning.is_float(tensor) || !facts.range) continue;
      if (!(facts.range->magnitude() < 1e30F)) {
        Reason why(Cause::kGuard,
                   "{} cannot be quantized, because {} reaches {}, which no scale "
                   "can hold.",
                   planning.ref(id), planning.ref(tensor), facts.range->magnitude());
        if (!id.valid()) {
          leave_port_float(planning, tensor, std::move(why));
          continue;
        }
        leave_float(planning, id, std::move(why));
        break;
      }
      // On x86, QUANTIZE turns a value of more than 2^31 steps into the lowest int32 before it adds
      // the zero point. That saturates the right way only downwards, with a zero point from 0 up.
      const std::optional<OpId> writer = planning.writer(tensor);
      if (facts.clamp.empty() || !writer || planning.is_constant(tensor) ||
          planning.is_static(*writer))
        continue;
      const double limit = facts.range->joined({}).width() * (1 << 14);
      if (facts.observed->magnitude() < limit) continue;
      const ScaleRule rule = planning.scale_rule(id);
      if (facts.observed->max < limit && rule != ScaleRule::kSameAsOutput) {
        facts.range->min = std::min(facts.range->min, -facts.range->max * 1.01F);
        continue;
      }
      leave_float(planning, id,
                  {Cause::kGuard,
                   "{} stays float, because {} reaches {}, and LiteRT's "
                   "QUANTIZE wraps around on such values.",
                   planning.ref(id), planning.ref(tensor), facts.observed->magnitude()});
      break;
    }
  }
}

}  // namespace ql
