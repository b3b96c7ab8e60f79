#pragma once

#include <functional>

#include "core/calibration/statistics.h"
#include "core/data/samples.h"
#include "core/support/progress.h"

namespace ql {

class Program;

/// Gets the statistics so far, a few times a second, on one of the job's threads at a time.
using PartialStatistics = std::function<void(const Statistics&)>;

/// Runs the model on every sample and records each floating-point or quantized tensor that is not
/// a stored constant, in every subgraph that the samples reach. The result does not depend on the
/// number of threads, nor, but for the samples that it names, on their order.
///
/// An op that cannot be run is listed in the result, and all that does not depend on it is
/// recorded. NaN is an Error that names the first sample and the first tensor with it.
Statistics calibrate(const Model& model, const Samples& samples, Progress& progress,
                     const PartialStatistics& on_partial = {});
/// The same with a program that is to be run again, and so keeps its weights packed.
Statistics calibrate(const Program& program, const Samples& samples, Progress& progress,
                     const PartialStatistics& on_partial = {});

}  // namespace ql
