#include "core/analysis/output_tally.h"

#include <cmath>

namespace ql {
namespace {

/// Among fewer samples, one may well have half of a sum.
constexpr size_t kFewestToDominate = 5;

Detections::Counts count_detections(std::span<const float> expected,
                                    std::span<const float> actual) {
  Detections::Counts counts;
  for (size_t i = 0; i < expected.size(); ++i) {
    const bool wanted = expected[i] >= 0.5F;
    const bool found = i < actual.size() && actual[i] >= 0.5F;
    counts.expected += wanted;
    counts.missed += wanted && !found;
    counts.extra += found && !wanted;
  }
  return counts;
}

void add_sample(Detections& all, Detections::Counts more) {
  all.values.expected += more.expected;
  all.values.missed += more.missed;
  all.values.extra += more.extra;
  const bool found = more.expected - more.missed + more.extra > 0;
  all.samples.expected += more.expected > 0;
  all.samples.missed += more.expected > 0 && !found;
  all.samples.extra += more.expected == 0 && found;
}

}  // namespace

void OutputTally::add(Place place, RoleKind role, const Value& expected, const Value& actual) {
  Entry& entry = entries_.emplace_back(Entry{place});
  entry.deviation.add(expected.as<float>(), actual.as<float>());
  if (role == RoleKind::kLogits)
    entry.found = count_detections(expected.as<float>(), actual.as<float>());
}

void OutputTally::operator+=(const OutputTally& more) {
  entries_.insert(entries_.end(), more.entries_.begin(), more.entries_.end());
}

OutputComparison OutputTally::result() const {
  OutputComparison result;
  for (const auto& [place, deviation, found] : entries_) {
    result.deviation += deviation;
    result.sample_snr_db.push_back(static_cast<float>(deviation.snr_db()));
    if (found)
      add_sample(result.detections ? *result.detections : result.detections.emplace(), *found);
    if (place.step < 0) continue;
    result.steps.resize(std::max<size_t>(result.steps.size(), place.step + 1));
    result.steps[place.step] += deviation;
  }
  const auto worst = std::ranges::min_element(result.sample_snr_db) - result.sample_snr_db.begin();
  result.worst_sample = entries_[worst].place.sample;
  for (const auto energy : {&Deviation::signal, &Deviation::noise}) {
    const auto of = [&](const Entry& entry) { return (entry.deviation.*energy)(); };
    const Entry& largest = *std::ranges::max_element(entries_, {}, of);
    const double share = of(largest) / (result.deviation.*energy)();
    if (entries_.size() >= kFewestToDominate && share > std::max(0.5, result.dominant_share)) {
      result.dominant_sample = largest.place.sample;
      result.dominant_share = share;
    }
  }
  return result;
}

double OutputComparison::median_snr_db() const {
  std::vector<float> sorted = sample_snr_db;
  if (role == RoleKind::kBoxes) std::erase(sorted, HUGE_VALF);
  std::ranges::sort(sorted);
  return sorted.empty() ? HUGE_VAL : sorted[(sorted.size() - 1) / 2];
}

std::vector<OutputComparison::Period> OutputComparison::periods(int64_t count) const {
  const int64_t length = (std::ssize(steps) + count - 1) / count;
  std::vector<Period> all;
  for (int64_t step = 0; step < std::ssize(steps); ++step) {
    if (step % length == 0) all.push_back({step});
    all.back().last = step + 1;
    all.back().deviation += steps[step];
  }
  return all;
}

}  // namespace ql
