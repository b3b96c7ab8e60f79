#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/model/ids.h"
#include "core/numeric/affine.h"
#include "core/numeric/histogram.h"

namespace ql {

/// What one tensor held over all samples. It never held NaN: calibration refuses that.
struct TensorStatistics {
  /// Over the finite values; both zero if there were none.
  float min = 0;
  float max = 0;
  uint64_t negative_infinities = 0;
  uint64_t positive_infinities = 0;
  /// Empty if only a range is known.
  Histogram histogram;
  /// Along the last axis. Empty if its length varied, or if only a range is known. A channel
  /// without finite values has a min above its max.
  std::vector<Range> channels;
  /// The first samples that held `min` and `max`; -1 if unknown. See Statistics::sample_name.
  int64_t min_sample = -1;
  int64_t max_sample = -1;
  /// It is computed from constants, so its values were counted once and not for each sample.
  bool constant = false;

  /// Of values whose last axis has `channels` of them.
  static TensorStatistics of(std::span<const float> values, int64_t channels = 1);

  bool operator==(const TensorStatistics&) const = default;
};

/// What calibration learned about the tensors of one model. Immutable; copies are cheap.
class Statistics {
 public:
  /// The samples `name`[first] and on.
  struct SampleRun {
    std::string name;
    int64_t first = 0;
    int64_t count = 0;
    bool operator==(const SampleRun&) const = default;
  };

  struct Contents {
    std::map<TensorRef, TensorStatistics> tensors;
    /// For each op that could not be run, a sentence that names it and says why.
    std::map<OpRef, std::string> obstacles;
    /// The tensors that were therefore not computed, and the op in their way.
    std::map<TensorRef, OpRef> blocked;
    std::vector<SampleRun> samples;
    /// The ranges are AEQ's moving averages, which the true extremes exceed.
    bool moving_averages = false;
    /// Of values inside an op, by the op and the value's number; see LstmOperands.
    std::map<std::pair<OpRef, int>, Range> inner_ranges;
    /// For each output, how wide a range each sample's values and zero span.
    std::map<TensorRef, Histogram> extents;
    bool operator==(const Contents&) const = default;
  };

  Statistics() : Statistics(Contents()) {}
  explicit Statistics(Contents contents);
  /// For example Statistics::of({{x, {.min = -1, .max = 1}}, {y, TensorStatistics::of(values)}}).
  static Statistics of(std::map<TensorRef, TensorStatistics> tensors);

  const Contents& contents() const { return *contents_; }
  bool empty() const { return contents_->tensors.empty(); }

  /// Null if the tensor was never computed, or holds no real numbers.
  const TensorStatistics* find(TensorRef tensor) const;
  /// Why find() gives null, as a clause.
  std::string why_missing(TensorRef tensor) const;

  int64_t sample_count() const;
  /// "digits.npz[17]"; empty for -1.
  std::string sample_name(int64_t index) const;

  bool operator==(const Statistics& other) const { return contents() == other.contents(); }

 private:
  std::shared_ptr<const Contents> contents_;
};

/// Exactly what one calibration on a's samples and then b's would give. Both must be of the same
/// model. Moving averages cannot be merged with anything but empty statistics.
Statistics merge(const Statistics& a, const Statistics& b);

}  // namespace ql
