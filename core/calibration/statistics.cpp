#include "core/calibration/statistics.h"

#include "core/calibration/tensor_recorder.h"
#include "core/support/error.h"

namespace ql {

TensorStatistics TensorStatistics::of(std::span<const float> values, int64_t channels) {
  TensorRecorder recorder;
  if (!recorder.record(values, channels, -1)) fail("statistics cannot be taken of NaN");
  return recorder.statistics();
}

Statistics::Statistics(Contents contents)
    : contents_(std::make_shared<const Contents>(std::move(contents))) {}

Statistics Statistics::of(std::map<TensorRef, TensorStatistics> tensors) {
  return Statistics(Contents{.tensors = std::move(tensors)});
}

const TensorStatistics* Statistics::find(TensorRef tensor) const {
  const auto found = contents_->tensors.find(tensor);
  return found == contents_->tensors.end() ? nullptr : &found->second;
}

std::string Statistics::why_missing(TensorRef tensor) const {
  if (const auto blocked = contents_->blocked.find(tensor); blocked != contents_->blocked.end()) {
    return contents_->obstacles.at(blocked->second);
  }
  if (contents_->moving_averages) return "the imported ranges do not include it";
  return empty() ? "there are no samples or statistics" : "no sample reached it";
}

int64_t Statistics::sample_count() const {
  int64_t count = 0;
  for (const SampleRun& run : contents_->samples) count += run.count;
  return count;
}

std::string Statistics::sample_name(int64_t index) const {
  for (const SampleRun& run : contents_->samples) {
    if (index >= 0 && index < run.count) return fmt::format("{}[{}]", run.name, run.first + index);
    index -= run.count;
  }
  return {};
}

Statistics merge(const Statistics& a, const Statistics& b) {
  if (b.empty() && b.sample_count() == 0) return a;
  if (a.empty() && a.sample_count() == 0) return b;
  if (a.contents().moving_averages || b.contents().moving_averages) {
    fail("AEQ's ranges are moving averages, which cannot be merged with other statistics");
  }
  Statistics::Contents all = a.contents();
  const Statistics::Contents& more = b.contents();
  const int64_t samples_before = a.sample_count();
  for (auto [ref, tensor] : more.tensors) {
    if (tensor.min_sample >= 0) tensor.min_sample += samples_before;
    if (tensor.max_sample >= 0) tensor.max_sample += samples_before;
    const auto [found, added] = all.tensors.try_emplace(ref, tensor);
    if (!added && !tensor.constant) absorb(found->second, tensor);
  }
  for (const auto& [key, range] : more.inner_ranges)
    all.inner_ranges[key] = all.inner_ranges[key].joined(range);
  for (const auto& [ref, extents] : more.extents) all.extents[ref] = all.extents[ref] + extents;
  all.obstacles.insert(more.obstacles.begin(), more.obstacles.end());
  all.blocked.insert(more.blocked.begin(), more.blocked.end());
  all.samples.insert(all.samples.end(), more.samples.begin(), more.samples.end());
  return Statistics(std::move(all));
}

}  // namespace ql
