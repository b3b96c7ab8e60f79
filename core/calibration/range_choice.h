#pragma once

#include <array>
#include <string_view>

#include "core/calibration/statistics.h"

// Ranges from stored statistics, without another run. Each lies within the tensor's min and max,
// and is just those when it has no histogram.

namespace ql {

enum class RangeMethod { kMinMax, kPercentile, kLeastSquares, kEntropy };

/// In the order of RangeMethod.
constexpr std::array<std::string_view, 4> kRangeMethodNames{"minmax", "percentile", "mse",
                                                            "entropy"};

struct RangeChoice {
  RangeMethod method = RangeMethod::kMinMax;
  /// The share of all values, in percent, that each end leaves on its inner side; above 50.
  double percentile = 99.99;
  /// How the range will be used.
  Grid grid = Grid::of(8);
  bool symmetric = false;

  bool operator==(const RangeChoice&) const = default;
};

Range choose_range(const TensorStatistics& tensor, const RangeChoice& choice);

/// The mean squared error, from rounding and from clipping, that quantizing to `range` would cause.
double expected_squared_error(const TensorStatistics& tensor, Range range, Grid grid,
                              bool symmetric);

}  // namespace ql
