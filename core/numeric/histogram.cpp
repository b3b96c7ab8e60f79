#include "core/numeric/histogram.h"

#include <algorithm>
#include <array>
#include <bit>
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
  constexpr size_t kMostWaiting = 2048;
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
    if (found.common_count > 0) carry(found.common_code - first_code_, found.common_count);
  }
}

void HistogramBuilder::count(std::span<const uint16_t> codes) {
  if (2 * lowest_ < first_code_ || 2 * highest_ >= first_code_ + std::ssize(table_)) {
    constexpr int kOctave = 256;
    const int first = 2 * lowest_ / kOctave * kOctave;
    const auto widen = [&]<class Count>(std::vector<Count>& counts) {
      std::vector<Count> wider((2 * highest_ / kOctave + 1) * kOctave - first);
      if (!counts.empty()) std::ranges::copy(counts, wider.begin() + (first_code_ - first));
      counts = std::move(wider);
    };
    widen(table_);
    if (!carried_.empty()) widen(carried_);
    first_code_ = first;
    count(std::exchange(waiting_, {}));
  }
  uint16_t* const table = table_.data();
  const int64_t first = first_code_;
#pragma GCC unroll 8
  for (size_t i = 0; i < codes.size(); ++i) {
    if (++table[codes[i] - first] == 0) [[unlikely]]
      carry(codes[i] - first, UINT16_MAX + 1);
  }
}

void HistogramBuilder::carry(int64_t slot, uint64_t amount) {
  if (table_[slot] + amount <= UINT16_MAX) {
    table_[slot] += amount;
    return;
  }
  carried_.resize(table_.size());
  carried_[slot] += amount;
}

/// A few codes lie far apart in a table, so a bit for each leads from one to the next.
Histogram HistogramBuilder::histogram_of_waiting() const {
  // Keys are shifted to be indices. Both tables are all zero between calls.
  constexpr int kZero = 1 << 15;
  thread_local std::vector<uint16_t> tally(2 * kZero);
  thread_local std::vector<uint64_t> marks(2 * kZero / 64);
  std::vector<Histogram::Key> keys;
  std::vector<uint64_t> counts;
  size_t bins = zeros_ > 0 ? 1 : 0;
  const std::span seen(tally);
  const std::span bits(marks);
  for (const uint16_t code : waiting_) {
    const unsigned index = kZero + code / 2 * (1 - code % 2 * 2);
    bins += seen[index]++ == 0;
    bits[index / 64] |= uint64_t{1} << index % 64;
  }
  keys.reserve(bins);
  counts.reserve(bins);
  const auto collect = [&](int from, int to) {
    for (int word = (kZero + from) / 64; word <= (kZero + to) / 64; ++word) {
      for (; bits[word] != 0; bits[word] &= bits[word] - 1) {
        const int index = word * 64 + std::countr_zero(bits[word]);
        keys.push_back(static_cast<Histogram::Key>(index - kZero));
        counts.push_back(std::exchange(seen[index], 0));
      }
    }
  };
  collect(-highest_, -lowest_);
  if (zeros_ > 0) {
    keys.push_back(0);
    counts.push_back(zeros_);
  }
  collect(lowest_, highest_);
  return {std::move(keys), std::move(counts)};
}

Histogram HistogramBuilder::histogram() const {
  if (!waiting_.empty()) return histogram_of_waiting();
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
  const auto count_of = [&](int code) {
    return table_[code - first_code_] + (carried_.empty() ? 0 : carried_[code - first_code_]);
  };
  for (int key = highest_; key >= lowest_; --key) keep(-key, count_of(2 * key + 1));
  keep(0, zeros_);
  for (int key = lowest_; key <= highest_; ++key) keep(key, count_of(2 * key));
  return {std::move(keys), std::move(counts)};
}

float Histogram::quantile(double share) const {
  double left = share * static_cast<double>(total());
  float value = 0;
  for (const Bin& bin : bins()) {
    value = (bin.low + bin.high) / 2;
    left -= static_cast<double>(bin.count);
    if (left <= 0) break;
  }
  return value;
}

}  // namespace ql
