#pragma once

#include "core/data/samples.h"
#include "core/plan/planner.h"
#include "core/support/progress.h"

namespace ql {

enum class RefineFor {
  kExport,
  /// No layer makes up for the errors of those before it, so that each can be tried alone.
  kEachOpAlone,
};

/// Works out what brings the plan for these settings and repairs closer to the float model, at the
/// same size. Null if there is nothing. `statistics` may be null for a plan that needs no ranges.
/// Without samples only ranges are refined; with `settings.refine` off, only what the recipe's
/// algorithms ask for by name. The result does not depend on the number of threads.
std::shared_ptr<const Refinement> refine(const PreparedModel& model, const Settings& settings,
                                         const Statistics* statistics, const Samples& samples,
                                         Constraints constraints, Progress& progress,
                                         RefineFor purpose = RefineFor::kExport);

}  // namespace ql
