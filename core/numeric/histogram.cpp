#include "core/numeric/histogram.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "core/numeric/half.h"
#include "core/numeric/histogram_codes.h"
#include "core/support/error.h"

namespace ql {

Histogram::Histogram(std::vector<Key> keys, std::vector<uint64_t> counts)
    : keys_(std::move(keys)), counts_(std::move(counts)) {
  if (keys_.size() != counts_.size() || std::ranges::count(counts_, 0) > 0 ||
      std::ranges::adjacent_find(keys_, std::greater_equal()) != keys_.end() ||
      (!empty() && std::max<int>(-keys_.front(), keys_.back()) > simd::kLargestFiniteKey)) {
    fail("a histogram is damaged");
  }
}

Histogram Histogram::of(std::span<const float> values) {
  HistogramBuilder builder;
  builder.add(values);
  return builder.histogram();
}

uint64_t Histogram::total() const {
  return std::accumulate(counts_.begin(), counts_.end(), uint64_t{0});
}

std::vector<Histogram::Bin> Histogram::bins() const {
  std::vector<Bin> all(keys_.size());
  for (size_t i = 0; i < all.size(); ++i) {
    const auto magnitude = static_cast<uint16_t>(std::abs(keys_[i]));
    const float near = from_bfloat16(magnitude);
    const float far = std::min(from_bfloat16(magnitude + 1), std::numeric_limits<float>::max());
    all[i] = keys_[i] > 0 ? Bin{near, far} : keys_[i] < 0 ? Bin{-far, -near} : Bin();
    all[i].count = counts_[i];
  }
  return all;
}

Histogram operator+(const Histogram& a, const Histogram& b) {
  Histogram sum;
  std::ranges::set_union(a.keys_, b.keys_, std::back_inserter(sum.keys_));
  sum.counts_.resize(sum.keys_.size());
  for (const Histogram* part : {&a, &b}) {
    for (size_t from = 0, to = 0; from < part->keys_.size(); ++to) {
      if (sum.keys_[to] == part->keys_[from]) sum.counts_[to] += part->counts_[from++];
    }
  }
  return sum;
}

void HistogramBuilder::add(std::span<const float> values) {
  constexpr size_t kMostWaiting = 4096;
  std::array<uint16_t, simd::kCodeBlock> codes;
  for (size_t first = 0; first < values.size(); first += codes.size()) {
    const auto block = values.subspan(first, std::min(codes.size(), values.size() - first));
    const simd::CodeSummary found = simd::encode_for_histogram(block, codes.data());
    zeros_ += found.zeros;
    if (found.most == 0) continue;
    lowest_ = std::min(lowest_, found.least);
    highest_ = std::max(highest_, found.most);
    if (table_.empty() && waiting_.size() + found.count + found.common_count <= kMostWaiting) {
      waiting_.insert(waiting_.end(), codes.begin(), codes.begin() + found.count);
      waiting_.insert(waiting_.end(), found.common_count, found.common_code);
      continue;
    }
    count(std::span(codes).first(found.count));
    if (found.common_count > 0) table_[found.common_code - first_code_] += found.common_count;
  }
}

void HistogramBuilder::count(std::span<const uint16_t> codes) {
  if (2 * lowest_ < first_code_ || 2 * highest_ >= first_code_ + std::ssize(table_)) {
    constexpr int kOctave = 256;
    const int first = 2 * lowest_ / kOctave * kOctave;
    std::vector<uint64_t> wider((2 * highest_ / kOctave + 1) * kOctave - first);
    if (!table_.empty()) std::ranges::copy(table_, wider.begin() + (first_code_ - first));
    table_ = std::move(wider);
    first_code_ = first;
    count(std::exchange(waiting_, {}));
  }
  uint64_t* const table = table_.data();
  const int64_t first = first_code_;
#pragma GCC unroll 8
  for (size_t i = 0; i < codes.size(); ++i) ++table[codes[i] - first];
}

Histogram HistogramBuilder::histogram() const {
  if (!waiting_.empty()) {
    HistogramBuilder counted = *this;
    counted.count({});
    return counted.histogram();
  }
  std::vector<Histogram::Key> keys;
  std::vector<uint64_t> counts;
  const size_t most = table_.size() - std::ranges::count(table_, 0) + 1;
  keys.reserve(most);
  counts.reserve(most);
  const auto keep = [&](int key, uint64_t count) {
    if (count == 0) return;
    keys.push_back(static_cast<Histogram::Key>(key));
    counts.push_back(count);
  };
  for (int key = highest_; key >= lowest_; --key) keep(-key, table_[2 * key + 1 - first_code_]);
  keep(0, zeros_);
  for (int key = lowest_; key <= highest_; ++key) keep(key, table_[2 * key - first_code_]);
  return {std::move(keys), std::move(counts)};
}

}  // namespace ql
