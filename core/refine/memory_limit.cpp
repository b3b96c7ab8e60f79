#include "core/refine/memory_limit.h"

#include "core/analysis/activation_memory.h"
#include "core/apply/apply.h"

namespace ql {
namespace {

struct PlannedPeak {
  int64_t bytes = 0;
  /// In the opened file.
  OpRef op;
};

PlannedPeak planned_peak(const PreparedModel& model, const Plan& plan) {
  Progress quiet;
  const Model applied = apply_plan(model, plan, quiet);
  const ActivationMemory memory = activation_memory(applied);
  return {memory.bytes(), opened_op(applied, memory.op)};
}

/// How far apart two ops run.
std::pair<bool, int> turns_between(OpRef a, OpRef b) {
  return {a.subgraph != b.subgraph, std::abs(a.op.value - b.op.value)};
}

}  // namespace

bool drop_repairs_beyond_limit(const PreparedModel& model, const Settings& settings,
                               const Statistics& statistics, Constraints& constraints) {
  const size_t before = constraints.repairs.size();
  while (settings.recipe.max_ram > 0 && !constraints.repairs.empty()) {
    const PlannedPeak peak =
        planned_peak(model, make_plan(model, settings, &statistics, constraints));
    if (peak.bytes <= settings.recipe.max_ram) break;
    constraints.repairs.erase(std::ranges::min_element(
        constraints.repairs, {},
        [&](const auto& repair) { return turns_between(repair.first, peak.op); }));
  }
  return constraints.repairs.size() < before;
}

Reason why_beyond_limit(const PreparedModel& model, const Settings& settings, const Plan& plan) {
  const int64_t limit = settings.recipe.max_ram;
  if (limit == 0 || plan.provisional) return {};
  const PlannedPeak peak = planned_peak(model, plan);
  if (peak.bytes <= limit) return {};
  Reason why(Cause::kGuard, "Activations take {} bytes, and the limit is {}.",
             std::to_string(peak.bytes), std::to_string(limit));
  if (!peak.op.op.valid()) return why;
  why.then("They peak at {}.", peak.op);
  // The planner's own guards prevent wrong results, so only the user can take them back.
  const IdVector<OpId, OpPlan>& ops = plan.subgraphs[peak.op.subgraph].ops;
  std::vector<OpRef> lifted;
  for (const OpId id : ops.ids()) {
    if (ops[id].repaired) lifted.push_back({peak.op.subgraph, id});
  }
  if (lifted.empty()) return why.then("Raise the limit, or make the tensors there narrower.");
  const OpRef nearest =
      std::ranges::min(lifted, {}, [&](OpRef op) { return turns_between(op, peak.op); });
  return why.then(ops[nearest.op].reason)
      .then("Raise the limit, or overrule that guard.")
      .fixed_by(Overrule{{nearest}});
}

}  // namespace ql
