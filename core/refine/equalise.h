#pragma once

#include "core/calibration/statistics.h"
#include "core/data/samples.h"
#include "core/plan/plan.h"
#include "core/plan/refinement.h"
#include "core/support/progress.h"

namespace ql {

/// Rescales channels between the static layers of `plan`, so that narrow ones get more of their
/// tensor's grid (after Nagel et al., "Data-Free Quantization Through Weight Equalization and Bias
/// Correction", 2019). Adds the model, its statistics and `channel_factors` to `result`, unless
/// there is little to gain. Ranges stay exact; the histograms of rescaled tensors are of `samples`.
Refinement equalise(Refinement result, const PreparedModel& model, const Plan& plan,
                    const Statistics& statistics, const Samples& samples, Progress& progress);

}  // namespace ql
