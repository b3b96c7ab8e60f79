#pragma once

#include "core/data/samples.h"
#include "core/plan/plan.h"
#include "core/plan/refinement.h"
#include "core/support/progress.h"

namespace ql {

/// Measures the input of each OSCAR op of `plan` and chooses its factors. Ops that share weights
/// get the same ones, so that they go on sharing. An op that no sample reaches is left out.
std::map<OpRef, Refinement::Columns> choose_column_factors(const PreparedModel& model,
                                                           const Plan& plan, const Samples& samples,
                                                           Progress& progress);

}  // namespace ql
