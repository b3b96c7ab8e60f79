#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "core/analysis/comparison.h"

// A comparison for other programs to read; docs/calibration.md lists the fields.

namespace ql {

/// JSON has no infinities, so an SNR is within +-999 dB there, and an infinite error is null.
nlohmann::ordered_json comparison_json(const Comparison& comparison, const Model& quantized,
                                       const Samples& samples);

/// One table with a row for each output, tensor and op.
std::string comparison_csv(const Comparison& comparison, const Model& quantized);

}  // namespace ql
