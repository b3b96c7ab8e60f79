#pragma once

#include <mutex>
#include <optional>

#include "core/calibration/statistics.h"

namespace ql {

/// Collects one tensor's statistics from any number of threads, with a result that does not
/// depend on their order.
class TensorRecorder {
 public:
  /// For a tensor that holds the same values as another, which is the costly part to count twice.
  void share_histogram_of(const TensorRecorder& other) {
    counter_ = other.counter_;
    counter_->shared_ = true;
  }

  /// `channels` is the length of the last axis. Records nothing and returns false if there is NaN.
  [[nodiscard]] bool record(std::span<const float> values, int64_t channels, int64_t sample);

  bool empty() const;
  TensorStatistics statistics() const;
  /// For after the last call of statistics().
  void free_counters();

 private:
  mutable std::mutex mutex_;
  /// All but the histogram.
  std::optional<TensorStatistics> extremes_;
  HistogramBuilder histogram_;
  TensorRecorder* counter_ = this;
  bool shared_ = false;
};

/// Makes `into` the statistics of its own values and those of `more`.
void absorb(TensorStatistics& into, const TensorStatistics& more);

}  // namespace ql
