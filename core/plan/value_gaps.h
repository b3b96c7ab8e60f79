#pragma once

#include <optional>

// Questions about the empty stretches of a tensor's histogram.

namespace ql {

struct TensorStatistics;

/// The lowest value above the first wide gap that one meets going down from the top, once
/// `least_share` of the values are passed. A wide gap is longer than `least_gap`, and than twice
/// the spread of the values above it. Nothing if there is none.
std::optional<float> lowest_above_gap(const TensorStatistics& statistics, float least_gap,
                                      double least_share);

/// A lower bound on the absolute values other than zero; 0 if there are none.
float smallest_nonzero(const TensorStatistics& statistics);

/// A lower bound on the absolute values.
float smallest_magnitude(const TensorStatistics& statistics);

}  // namespace ql
