// Training gives parameters to some tensors only. The others get bounds that their operands cannot
// exceed, so that such a model needs no data.

#include <cmath>

#include "core/plan/stored_forms.h"

namespace ql {
namespace {

Range clipped(Range range, float low, float high) {
  return {std::clamp(range.min, low, high), std::clamp(range.max, low, high)};
}

Range after_fused_activation(const Op& op, Range range) {
  using enum schema::ActivationFunctionType;
  if (!op.options.has("fused_activation_function")) return range;
  switch (op.options.choice<schema::ActivationFunctionType>("fused_activation_function")) {
    case RELU: return clipped(range, 0, INFINITY);
    case RELU6: return clipped(range, 0, 6);
    case RELU_N1_TO_1: return clipped(range, -1, 1);
    default: return range;
  }
}

/// `a` and `b` bound the first and the last operand, and `all` every one.
std::optional<Range> bounds_of_result(const Op& op, Range a, Range b, Range all) {
  switch (op.code) {
    case OpCode::ADD: return Range{a.min + b.min, a.max + b.max};
    case OpCode::SUB: return Range{a.min - b.max, a.max - b.min};
    case OpCode::MUL: {
      const auto [low, high] =
          std::minmax({a.min * b.min, a.min * b.max, a.max * b.min, a.max * b.max});
      return Range{low, high};
    }
    case OpCode::MEAN: return a;
    case OpCode::RELU: return clipped(a, 0, INFINITY);
    case OpCode::RELU6: return clipped(a, 0, 6);
    case OpCode::RELU_0_TO_1: return clipped(a, 0, 1);
    case OpCode::RELU_N1_TO_1: return clipped(a, -1, 1);
    default:
      if (find_traits(op.code)->rule == ScaleRule::kSameAsOutput) return all;
      return {};
  }
}

/// Nothing unless every operand has a range, and the model is behind one of them.
std::optional<Range> inferred_range(Planning& planning, OpId id, const std::set<TensorId>& known) {
  const Op& op = planning.graph.ops[id];
  const std::vector<TensorId> inputs = planning.data_inputs(op);
  const auto from_model = [&](TensorId each) {
    return known.contains(each) || !planning.facts[each].given.empty();
  };
  if (std::ranges::none_of(inputs, from_model)) return {};
  Range all;
  for (const TensorId input : inputs) {
    if (!planning.facts_of(input).range) return {};
    all = all.joined(*planning.facts[input].range);
  }
  const ScaleRule rule = planning.scale_rule(id);
  if (rule == ScaleRule::kSameAsInput) return all;
  if (rule == ScaleRule::kFixed) {
    const DataType type = planning.activation_type(id);
    const FixedScale fixed = find_traits(op.code)->fixed_scale(type);
    return ScaleAndZeroPoint{fixed.scale, fixed.zero_point}.range(grid_of(type));
  }
  if (!planning.settings.recipe.infer_ranges) return {};
  const std::optional<Range> bounds = bounds_of_result(op, *planning.facts[inputs.front()].range,
                                                       *planning.facts[inputs.back()].range, all);
  return bounds ? std::optional(after_fused_activation(op, *bounds)) : std::nullopt;
}

void warn_of_untrained_concatenation(Planning& planning, OpId id) {
  const Op& op = planning.graph.ops[id];
  const auto trained = [&](TensorId each) { return !planning.facts[each].given.empty(); };
  if (op.code != OpCode::CONCATENATION || planning.facts[op.outputs[0]].pinned() ||
      std::ranges::none_of(planning.data_inputs(op), trained)) {
    return;
  }
  planning.whole.warnings.emplace_back(
      Cause::kSharedScale,
      "{} has trained parameters on its operands and none on its result, so joining them adds "
      "rounding that training did not see.",
      planning.ref(id));
}

}  // namespace

void infer_missing_ranges(Planning& planning) {
  std::set<TensorId> inferred;
  for (const OpId id : planning.graph.ops.ids()) {
    if (!planning.is_static(id)) continue;
    warn_of_untrained_concatenation(planning, id);
    // Until then, calibration may still give better ranges.
    if (planning.statistics == nullptr) continue;
    for (const TensorId output : planning.graph.ops[id].outputs) {
      if (!planning.is_float(output) || planning.facts[output].range) continue;
      const std::optional<Range> range = inferred_range(planning, id, inferred);
      if (!range) continue;
      planning.facts[output].range = range;
      inferred.insert(output);
      planning.plan.tensors[output].notes.emplace_back(
          Cause::kSharedScale, "Its range [{}, {}] is inferred from the operands of {}.",
          range->min, range->max, planning.ref(id));
    }
  }
}

}  // namespace ql
