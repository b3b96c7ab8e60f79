#include "core/refine/refine.h"

#include "core/refine/column_factors.h"

namespace ql {

std::shared_ptr<const Refinement> refine(const PreparedModel& model, const Settings& settings,
                                         const Statistics* statistics, const Samples& samples,
                                         Constraints constraints, Progress& progress) {
  constraints.refinement = nullptr;
  const Plan plan = make_plan(model, settings, statistics, constraints);
  if (plan.provisional || samples.empty()) return nullptr;
  Refinement result = {.columns = choose_column_factors(model, plan, samples, progress)};
  return result.columns.empty() ? nullptr : std::make_shared<const Refinement>(std::move(result));
}

}  // namespace ql
