#pragma once

#include "core/calibration/statistics.h"
#include "core/plan/prepared_model.h"
#include "core/support/progress.h"

namespace ql::ui {

/// What calibration would record of a constant, with its channels along `axis`.
TensorStatistics constant_statistics(const PreparedModel& model, TensorRef constant, int axis,
                                     const Progress& progress);

/// The share of the values that lie more than half a step outside `range`.
double clipped_share(const Histogram& histogram, Range range, float scale);

/// What quantizing to `range` would leave of the signal, in dB.
double expected_snr(const TensorStatistics& values, Range range, Grid grid, bool symmetric);

}  // namespace ql::ui
