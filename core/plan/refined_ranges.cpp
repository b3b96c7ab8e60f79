// Puts refinement's ranges in place of the observed ones, wherever nothing else has a say.

#include "core/plan/planning.h"
#include "core/plan/refinement.h"

namespace ql {
namespace {

/// A range is narrowed for 8 bits, and a repair is there to keep what 8 bits lost.
bool takes_narrowed_range(const Planning& planning, TensorId id) {
  const TensorFacts& facts = planning.facts[id];
  if (!facts.range || facts.pinned() || !facts.clamp.empty()) return false;
  const auto objects = [&](OpId op) {
    return planning.plan.op(op).repaired || planning.activation_type(op) == DataType::INT16;
  };
  const std::optional<OpId> writer = planning.writer(id);
  return !(writer && objects(*writer)) &&
         std::ranges::none_of(planning.links.consumers(id), objects, &ConsumerOperand::op);
}

}  // namespace

void refine_ranges(Planning& planning) {
  for (const auto& [ref, factors] : planning.whole.refinement->channel_factors) {
    if (ref.subgraph != planning.id) continue;
    const auto [least, most] = std::ranges::minmax(factors);
    planning.plan.tensors[ref.tensor].notes.emplace_back(
        Cause::kMeasured,
        "Refinement multiplies its channels by {} to {}, so that they fill one range; the layers "
        "that read them divide again.",
        least, most);
  }
  for (const auto& [ref, why] : planning.whole.refinement->limits) {
    if (ref.subgraph == planning.id && !planning.facts[ref.tensor].pinned())
      planning.plan.tensors[ref.tensor].notes.push_back(why);
  }
  for (const auto& [ref, narrowed] : planning.whole.refinement->ranges) {
    if (ref.subgraph != planning.id || !takes_narrowed_range(planning, ref.tensor)) continue;
    planning.facts[ref.tensor].range = narrowed.range;
    planning.plan.tensors[ref.tensor].notes.push_back(narrowed.reason);
  }
}

}  // namespace ql
