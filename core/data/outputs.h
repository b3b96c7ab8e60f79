#pragma once

#include "core/data/arrays.h"
#include "core/data/samples.h"
#include "core/support/progress.h"

namespace ql {

/// Runs the samples that are for the same signature as the first, and returns an array for each
/// output, in the model's order, with samples along its first axis. The arrays are in the form
/// that the samples came in: with or without the batch axis, and dequantized unless the samples
/// were a quantized input's levels. An output whose shape varies gets an array for each sample,
/// called "name/0", "name/1" and so on. The values wait in a temporary file.
std::vector<Array> collect_outputs(const Model& model, const Samples& samples, Progress& progress);

}  // namespace ql
