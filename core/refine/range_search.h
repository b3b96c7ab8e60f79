#pragma once

#include "core/calibration/statistics.h"
#include "core/data/samples.h"
#include "core/plan/plan.h"
#include "core/plan/refinement.h"
#include "core/support/progress.h"

namespace ql {

using NarrowedRanges = std::map<TensorRef, Refinement::NarrowedRange>;

/// Ranges without the values that all of a tensor's consumers treat alike, such as those below
/// zero before a RELU. That loses nothing. `plan` has the observed ranges.
NarrowedRanges trimmed_ranges(const Model& model, const Plan& plan);

/// Also clips each range where its histogram says that the finer steps are worth more than the
/// tails. Inputs, and what reaches an output or a SOFTMAX unchanged, are not clipped.
NarrowedRanges clipped_ranges(const Model& model, const Plan& plan, const Statistics& statistics);

/// For each input of a SOFTMAX, the range with the least error in its result on the samples.
NarrowedRanges logit_ranges(const Model& model, const Plan& plan, const Samples& samples,
                            Progress& progress);

/// Whether the tensor is an 8-bit activation whose own range sets its parameters.
bool has_own_range(const TensorPlan& tensor);

}  // namespace ql
