#pragma once

#include "core/data/samples.h"
#include "core/plan/planner.h"
#include "core/runtime/program.h"
#include "core/support/progress.h"

namespace ql {

/// The net behind the planner's rules. Tries each quantized op of `plan` on a few samples, and
/// returns the cheapest repairs it can find for those that ruin their result, provided that the
/// outputs gain by them. Where only other settings would help, it returns a refusal instead.
/// `ready` may be a program of the float model that has run already, or null.
/// `applied` gets `plan` carried out, unless there was nothing to try.
Constraints run_guards(const PreparedModel& model, const Settings& settings,
                       const Statistics& statistics, const Samples& samples, const Plan& plan,
                       std::unique_ptr<Program> ready, std::optional<Model>& applied,
                       Progress& progress);

}  // namespace ql
