#pragma once

#include <string>

#include "core/calibration/statistics.h"
#include "core/model/model.h"

namespace ql {

/// Statistics from the JSON in which AI Edge Quantizer saves calibration results: a min and a max
/// by tensor name, marked as the moving averages they are. A name that several activations share
/// says nothing about any of them, and is left out. Throws if a name is not in the model.
Statistics import_aeq_ranges(const Model& model, const std::string& text);

}  // namespace ql
