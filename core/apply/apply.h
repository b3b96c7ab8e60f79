#pragma once

#include "core/plan/plan.h"
#include "core/plan/prepared_model.h"
#include "core/support/progress.h"

namespace ql {

/// Carries out a plan that is not provisional; it decides nothing. Every op and tensor of the
/// result has its `origin` in the opened model, and inputs, outputs and signatures keep their names
/// and order. Weights are rounded only when the result's buffers are read.
Model apply_plan(const PreparedModel& model, const Plan& plan, Progress& progress);

}  // namespace ql
