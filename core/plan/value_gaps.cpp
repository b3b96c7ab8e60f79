#include "core/plan/value_gaps.h"

#include <cmath>

#include "core/calibration/statistics.h"

namespace ql {

std::optional<float> lowest_above_gap(const TensorStatistics& statistics, float least_gap,
                                      double least_share) {
  const std::vector<Histogram::Bin> bins = statistics.histogram.bins();
  if (bins.empty()) {
    // With a range alone only a gross sentinel can be told, and the rest is taken to be symmetric.
    const float top = std::max(std::abs(statistics.max), least_gap / 2);
    return statistics.min < -1000 * top ? std::optional(-top) : std::nullopt;
  }
  const auto total =
      static_cast<double>(statistics.histogram.total() + statistics.negative_infinities);
  double passed = 0;
  for (size_t i = bins.size() - 1; i > 0; --i) {
    passed += static_cast<double>(bins[i].count);
    const double gap = double{bins[i].low} - bins[i - 1].high;
    const double spread = double{statistics.max} - bins[i].low;
    if (passed >= least_share * total && gap > least_gap && gap > 2 * spread) return bins[i].low;
  }
  return statistics.negative_infinities > 0 ? std::optional(statistics.min) : std::nullopt;
}

float smallest_nonzero(const TensorStatistics& statistics) {
  float smallest = 0;
  for (const Histogram::Bin& bin : statistics.histogram.bins()) {
    const float nearest = std::min(std::abs(bin.low), std::abs(bin.high));
    if (nearest > 0 && (smallest == 0 || nearest < smallest)) smallest = nearest;
  }
  return smallest;
}

float smallest_magnitude(const TensorStatistics& statistics) {
  if (statistics.min >= 0) return statistics.min;
  if (statistics.max <= 0) return -statistics.max;
  const bool has_zeros = std::ranges::binary_search(statistics.histogram.keys(), 0);
  return has_zeros ? 0 : smallest_nonzero(statistics);
}

}  // namespace ql
