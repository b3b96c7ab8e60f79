#include "core/calibration/tensor_recorder.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/runtime/simd/summaries.h"

namespace ql {
namespace {

constexpr float kUnbounded = std::numeric_limits<float>::infinity();

constexpr Range kNoValues{kUnbounded, -kUnbounded};

void widen_range(Range& range, Range more) {
  // Adding zero turns -0 into +0, which would otherwise depend on the order.
  range = {std::min(range.min, more.min) + 0.0F, std::max(range.max, more.max) + 0.0F};
}

std::optional<TensorStatistics> extremes_of(std::span<const float> values, int64_t channels) {
  // Narrow rows are taken several at a time, to fill the vectors.
  constexpr int64_t kNarrowestRow = 64;
  const int64_t width = (kNarrowestRow + channels - 1) / channels * channels;
  std::vector<float> lows(width, kNoValues.min);
  std::vector<float> highs(width, kNoValues.max);
  TensorStatistics found{.channels = std::vector(channels, kNoValues)};
  if (!simd::widen_column_ranges(values, lows, highs)) {
    if (std::ranges::any_of(values, [](float x) { return std::isnan(x); })) return std::nullopt;
    found.negative_infinities = std::ranges::count(values, -kUnbounded);
    found.positive_infinities = std::ranges::count(values, kUnbounded);
  }
  Range whole = kNoValues;
  for (int64_t first = 0; first < width; first += channels) {
    for (int64_t c = 0; c < channels; ++c) {
      widen_range(found.channels[c], {lows[first + c], highs[first + c]});
    }
  }
  for (const Range channel : found.channels) widen_range(whole, channel);
  found.min = whole.min;
  found.max = whole.max;
  return found;
}

bool has_finite_values(const TensorStatistics& tensor) {
  const bool has_infinities = tensor.negative_infinities + tensor.positive_infinities > 0;
  return !has_infinities || tensor.min_sample >= 0 || !tensor.histogram.empty();
}

}  // namespace

void absorb(TensorStatistics& into, const TensorStatistics& more) {
  if (has_finite_values(more)) {
    const bool first = !has_finite_values(into);
    if (first || std::pair(more.min, more.min_sample) < std::pair(into.min, into.min_sample)) {
      into.min = more.min;
      into.min_sample = more.min_sample;
    }
    if (first || std::pair(-more.max, more.max_sample) < std::pair(-into.max, into.max_sample)) {
      into.max = more.max;
      into.max_sample = more.max_sample;
    }
  }
  into.negative_infinities += more.negative_infinities;
  into.positive_infinities += more.positive_infinities;
  into.histogram = into.histogram + more.histogram;
  if (into.channels.size() != more.channels.size()) into.channels.clear();
  for (size_t c = 0; c < into.channels.size(); ++c) widen_range(into.channels[c], more.channels[c]);
}

bool TensorRecorder::record(std::span<const float> values, int64_t channels, int64_t sample) {
  if (values.empty()) return true;
  std::optional<TensorStatistics> found = extremes_of(values, channels);
  if (!found) return false;
  if (found->min <= found->max) found->min_sample = found->max_sample = sample;
  const std::lock_guard lock(mutex_);
  if (extremes_) {
    absorb(*extremes_, *found);
  } else {
    extremes_ = std::move(found);
  }
  if (counter_ == this) histogram_.add(values);
  return true;
}

bool TensorRecorder::empty() const {
  const std::lock_guard lock(mutex_);
  return !extremes_;
}

TensorStatistics TensorRecorder::statistics() const {
  std::unique_lock lock(mutex_);
  TensorStatistics all = extremes_.value_or(TensorStatistics());
  lock.unlock();
  if (all.min > all.max) all.min = all.max = 0;
  const std::lock_guard counting(counter_->mutex_);
  all.histogram = counter_->histogram_.histogram();
  return all;
}

void TensorRecorder::free_counters() {
  if (!shared_) histogram_ = {};
}

}  // namespace ql
