#pragma once

#include "core/calibration/statistics.h"
#include "core/recipe/roles.h"

namespace ql {

/// The roles that the graph, the names and the statistics (which may be null) suggest, for the
/// outputs that do not look raw.
std::vector<OutputRole> suggest_roles(const Model& model, const Statistics* statistics);

/// The part of their observed range in which logits are told apart, given the threshold `cut`. It
/// holds the threshold even if no sample came near it.
Range useful_logits(Range observed, float cut);

}  // namespace ql
