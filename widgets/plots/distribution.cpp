#include "widgets/plots/distribution.h"

#include <cmath>

#include "core/calibration/range_choice.h"

namespace ql::ui {

TensorStatistics constant_statistics(const PreparedModel& model, TensorRef constant, int axis,
                                     const Progress& progress) {
  HistogramBuilder builder;
  for_each_tile(model.values(constant), 0, model.model().tensor(constant).elements(), 1,
                [&](int64_t, std::span<float> values) {
                  progress.check();
                  builder.add(values);
                });
  TensorStatistics result{.histogram = builder.histogram(), .constant = true};
  if (result.histogram.empty()) return result;
  const ChannelSummary& summary = model.summary(constant, axis);
  if (summary.finite()) {
    for (size_t i = 0; i < summary.min.size(); ++i)
      result.channels.push_back({summary.min[i], summary.max[i]});
    result.min = std::ranges::min(summary.min);
    result.max = std::ranges::max(summary.max);
  } else {
    const std::vector<Histogram::Bin> bins = result.histogram.bins();
    result.min = bins.front().low;
    result.max = bins.back().high;
  }
  return result;
}

double clipped_share(const Histogram& histogram, Range range, float scale) {
  uint64_t clipped = 0;
  for (const Histogram::Bin& bin : histogram.bins()) {
    // A bin that straddles an end is not counted, so a min/max range clips nothing.
    if (bin.high < range.min - scale / 2 || bin.low > range.max + scale / 2) clipped += bin.count;
  }
  return static_cast<double>(clipped) /
         static_cast<double>(std::max<uint64_t>(histogram.total(), 1));
}

double expected_snr(const TensorStatistics& values, Range range, Grid grid, bool symmetric) {
  double energy = 0;
  for (const Histogram::Bin& bin : values.histogram.bins()) {
    const double middle = (double{bin.low} + bin.high) / 2;
    energy += middle * middle * static_cast<double>(bin.count);
  }
  const double error = expected_squared_error(values, range, grid, symmetric);
  if (error == 0) return std::numeric_limits<double>::infinity();
  return 10 * std::log10(energy / static_cast<double>(values.histogram.total()) / error);
}

}  // namespace ql::ui
