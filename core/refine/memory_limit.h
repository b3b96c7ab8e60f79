#pragma once

#include "core/plan/planner.h"

// The recipe's limit on activation memory. Each function does nothing for a recipe without one.

namespace ql {

/// Takes back the repairs nearest to the peak until the limit holds or none is left, and returns
/// whether it took any.
bool drop_repairs_beyond_limit(const PreparedModel& model, const Settings& settings,
                               const Statistics& statistics, Constraints& constraints);

/// Why `plan` cannot be exported, with the op that sets its peak; empty if it keeps the limit.
Reason why_beyond_limit(const PreparedModel& model, const Settings& settings, const Plan& plan);

}  // namespace ql
