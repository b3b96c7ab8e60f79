// Finds the range that each activation's parameters must cover: a pin's, or else calibration's.

#include <cmath>
#include <limits>

#include "core/calibration/statistics.h"
#include "core/plan/planning.h"
#include "core/plan/recurrent_demands.h"
#include "core/plan/stored_forms.h"
#include "core/support/error.h"

namespace ql {
namespace {

Range observed_range(const TensorStatistics& statistics) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  Range range = {statistics.min, statistics.max};
  if (statistics.negative_infinities > 0) range.min = -kInfinity;
  if (statistics.positive_infinities > 0) range.max = kInfinity;
  return range;
}

/// A pinned scale and zero point are meant for the type that the tensor has where it meets the
/// application, or else for the type of the first static op that touches it.
DataType type_meant(const Planning& planning, TensorId tensor, int32_t zero_point) {
  std::vector<OpId> ops;
  const auto consumers = planning.links.consumers(tensor);
  if (!consumers.empty() && consumers.back().is_graph_output()) ops.push_back(kOutputOp);
  if (const auto writer = planning.writer(tensor)) ops.push_back(*writer);
  for (const ConsumerOperand consumer : consumers) ops.push_back(consumer.op);
  for (const OpId op : ops) {
    const DataType type = planning.activation_type(op);
    if (type == DataType::FLOAT32) continue;
    const Grid grid = type == DataType::INT16 ? Grid() : grid_of(type);
    if (zero_point >= grid.min && zero_point <= grid.max) return type;
  }
  return zero_point > 127 ? DataType::UINT8 : DataType::INT8;
}

void set_pin(Planning& planning, TensorId tensor, const Pin::Value& value) {
  TensorFacts& facts = planning.facts_of(tensor);
  facts.pinned_by = tensor;
  facts.exact.reset();
  facts.given = {};
  if (const auto* range = std::get_if<Range>(&value)) {
    facts.range = *range;
  } else {
    const auto& parameters = std::get<ScaleAndZeroPoint>(value);
    const DataType type = type_meant(planning, tensor, parameters.zero_point);
    facts.exact = {type, AffineForm{parameters.scale, parameters.zero_point}};
    facts.range = parameters.range(grid_of(type));
  }
}

void pin_inputs(Planning& planning) {
  const std::vector<Range>& ranges = planning.settings.recipe.input_ranges;
  if (ranges.empty() || planning.id != SubgraphId(0)) return;
  std::vector<TensorId> inputs = planning.graph.inputs;
  std::erase_if(
      inputs, [&](TensorId input) { return !planning.is_float(input) || planning.adopted[input]; });
  if (inputs.size() != ranges.size()) {
    fail("the recipe gives {} input ranges, but the model has {} float inputs", ranges.size(),
         inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (planning.facts[inputs[i]].given.empty()) {
      set_pin(planning, inputs[i], ranges[i]);
      continue;
    }
    planning.plan.tensors[inputs[i]].notes.emplace_back(
        Cause::kPinned, "The recipe's range is not used, because {} holds a trained one.",
        planning.ref(planning.links.consumers(inputs[i]).front().op));
  }
}

void pin_tensors(Planning& planning) {
  for (const Pin& pin : planning.settings.recipe.pins) {
    if (const auto* ref = std::get_if<TensorRef>(&pin.tensor)) {
      if (ref->subgraph == planning.id) set_pin(planning, ref->tensor, pin.value);
      continue;
    }
    for (const TensorId id : planning.graph.tensors.ids()) {
      if (planning.graph.tensors[id].name == std::get<std::string>(pin.tensor)) {
        set_pin(planning, id, pin.value);
      }
    }
  }
}

/// A pin on the result of a same-scale op also holds for an input that nothing else reads.
void spread_pins_backwards(Planning& planning) {
  for (OpId id(std::ssize(planning.graph.ops) - 1); id.valid(); --id.value) {
    const Op& op = planning.graph.ops[id];
    const ScaleRule rule = planning.scale_rule(id);
    if (!shares_scale(rule) || op.outputs.size() != 1) continue;
    const TensorFacts& result = planning.facts[op.outputs.front()];
    if (!result.pinned()) continue;
    for (const TensorId input : planning.data_inputs(op)) {
      TensorFacts& facts = planning.facts_of(input);
      // A producer with a free scale writes what a joining op asks for in any case.
      const bool folds = rule == ScaleRule::kSameAsOutput &&
                         !shares_scale(planning.scale_rule(planning.links.producer(input)));
      const auto readers = planning.links.consumers(input);
      if (!facts.pinned() && !folds &&
          std::ranges::count(readers, id, &ConsumerOperand::op) == std::ssize(readers)) {
        facts.pinned_by = result.pinned_by;
        facts.range = result.range;
        facts.exact = result.exact;
        facts.given = result.given;
      }
      if (rule == ScaleRule::kSameAsInput) break;
    }
  }
}

void note_clipping(Planning& planning, TensorId id) {
  const TensorFacts& facts = planning.facts[id];
  if (!facts.pinned() || !facts.observed) return;
  const double slack = facts.range->width() / 255;
  if (facts.observed->min >= std::min(facts.range->min, 0.0F) - slack &&
      facts.observed->max <= std::max(facts.range->max, 0.0F) + slack) {
    return;
  }
  Reason note(Cause::kPinned, "The {} range [{}, {}] clips values that reach [{}, {}].",
              facts.given.empty()                 ? "pinned"
              : facts.given.cause == Cause::kRole ? "chosen"
                                                  : "trained",
              facts.range->min, facts.range->max, facts.observed->min, facts.observed->max);
  if (facts.given.empty()) note.fixed_by(SetPin{planning.ref(facts.pinned_by)});
  planning.plan.tensors[id].notes.push_back(std::move(note));
}

Reason why_unmeasured(const Planning& planning, OpId op, TensorId tensor) {
  return {Cause::kNoStatistics, "{} cannot be quantized, because {} has no range: {}.",
          planning.ref(op), planning.ref(tensor),
          planning.statistics->why_missing(planning.ref(tensor))};
}

void leave_unmeasured_float(Planning& planning) {
  const auto unmeasured = [&](TensorId id) {
    return planning.is_float(id) && !planning.facts_of(id).range;
  };
  for (const OpId id : planning.graph.ops.ids()) {
    if (!planning.is_static(id)) continue;
    const std::vector<TensorId> tensors = planning.data_tensors(planning.graph.ops[id]);
    if (const auto found = std::ranges::find_if(tensors, unmeasured); found != tensors.end()) {
      leave_float(planning, id, why_unmeasured(planning, id, *found));
    }
  }
  for (const OpId id : {kInputOp, kOutputOp}) {
    for (const TensorId port : id == kInputOp ? planning.graph.inputs : planning.graph.outputs) {
      if (planning.is_static(id) && unmeasured(port))
        leave_port_float(planning, port, why_unmeasured(planning, id, port));
    }
  }
}

}  // namespace

void gather_ranges(Planning& planning) {
  for (const TensorId id : planning.graph.tensors.ids()) {
    if (planning.statistics == nullptr || planning.is_constant(id)) continue;
    TensorFacts& facts = planning.facts[id];
    facts.statistics = planning.statistics->find(planning.ref(id));
    if (facts.statistics != nullptr)
      facts.range = facts.observed = observed_range(*facts.statistics);
  }
  take_given_parameters(planning);
  pin_inputs(planning);
  pin_tensors(planning);
  bound_ports(planning);
  spread_pins_backwards(planning);
  for (const TensorId id : planning.graph.tensors.ids()) note_clipping(planning, id);
  infer_missing_ranges(planning);
  if (planning.statistics == nullptr) return;
  leave_unmeasured_float(planning);
  check_recurrent_ranges(planning);
}

void choose_ranges(Planning& planning, RangeChoice choice) {
  for (const TensorId id : planning.graph.tensors.ids()) {
    TensorFacts& facts = planning.facts[id];
    if (facts.statistics == nullptr || facts.pinned() || !facts.clamp.empty() ||
        !std::isfinite(facts.range->width()))
      continue;
    const std::optional<OpId> writer = planning.writer(id);
    const bool known = writer && planning.is_static(*writer);
    choice.grid = known ? grid_of(planning.activation_type(*writer)) : Grid::of(8);
    choice.symmetric = known && planning.plan.op(*writer).scheme.activations->symmetric;
    facts.range = choose_range(*facts.statistics, choice);
  }
}

}  // namespace ql
