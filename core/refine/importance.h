#pragma once

#include <vector>

#include "core/analysis/role_view.h"

namespace ql {

/// How much each place of a tensor matters in one sample. A place is a run along the last axis,
/// such as a pixel.
using PlaceWeights = std::vector<float>;

/// Follows the outputs' values that are near a detection back to the places that they come from,
/// by shapes alone. `outputs` are the float model's. A tensor that they do not reach has none.
IdVector<TensorId, PlaceWeights> trace_importance(const Model& model, SubgraphId subgraph,
                                                  const RoleView& roles,
                                                  std::span<const Value> outputs);

}  // namespace ql
