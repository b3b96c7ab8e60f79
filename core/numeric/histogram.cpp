#include "core/numeric/histogram.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

#include "core/numeric/dispatch.h"
#include "core/numeric/half.h"
#include "core/support/error.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/numeric/histogram.cpp"
#include <hwy/foreach_target.h>

#include "core/numeric/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ql::simd::HWY_NAMESPACE {

// Half of what follows a ReLU is zero, and increments of one slot wait for each other. So zeros
// take turns among 32 slots. The one after them takes what is not finite.
constexpr int kZeroSlots = 32;
constexpr int kFirstKeySlot = kZeroSlots + 2;

/// Finds each value's slot in a table that starts at the key `lowest`, and widens `keys` to hold
/// the keys without their signs. `slots` has room for whole vectors.
void find_slots(std::span<const float> values, int lowest, int32_t* slots,
                std::pair<int, int>& keys) {
  const hn::ScalableTag<uint32_t> bits;
  const Ints largest_finite = hn::Set(kInts, Histogram::kLargestKey);
  const Ints base = hn::Set(kInts, kFirstKeySlot - 2 * lowest);
  Ints least = hn::Set(kInts, keys.first);
  Ints most = hn::Set(kInts, keys.second);
  Ints turn = hn::Iota(kInts, 0);
  for (int64_t i = 0, size = std::ssize(values); i < size; i += kLanes) {
    const auto x = hn::BitCast(bits, load_lanes(kFloats, values.data() + i, size - i));
    const Ints key = hn::BitCast(kInts, hn::ShiftRight<17>(hn::ShiftLeft<1>(x)));
    const Ints sign = hn::BitCast(kInts, hn::ShiftRight<31>(x));
    const auto zero = hn::Eq(key, hn::Zero(kInts));
    const auto infinite = hn::Gt(key, largest_finite);
    least = hn::Min(least, hn::IfThenElse(zero, largest_finite, key));
    most = hn::Max(most, hn::IfThenZeroElse(infinite, key));
    const Ints slot = hn::IfThenElse(zero, turn, hn::Add(hn::Add(key, key), hn::Add(sign, base)));
    hn::StoreU(hn::IfThenElse(infinite, hn::Set(kInts, kZeroSlots), slot), kInts, slots + i);
    turn = hn::And(hn::Add(turn, hn::Set(kInts, kLanes)), hn::Set(kInts, kZeroSlots - 1));
  }
  keys = {hn::GetLane(hn::MinOfLanes(kInts, least)), hn::GetLane(hn::MaxOfLanes(kInts, most))};
}

}  // namespace ql::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ql {
namespace simd {

HWY_EXPORT(find_slots);
using HWY_NAMESPACE::kFirstKeySlot;
using HWY_NAMESPACE::kZeroSlots;

/// The least and the greatest key without its sign; the wrong way round if there is none.
std::pair<int, int> histogram_slots(std::span<const float> values, int lowest, int32_t* slots) {
  std::pair<int, int> keys{Histogram::kLargestKey, 0};
  HWY_DYNAMIC_DISPATCH(find_slots)(values, lowest, slots, keys);
  return keys;
}

}  // namespace simd

Histogram::Histogram(std::vector<Key> keys, std::vector<uint64_t> counts)
    : keys_(std::move(keys)), counts_(std::move(counts)) {
  if (keys_.size() != counts_.size() || std::ranges::count(counts_, 0) > 0 ||
      std::ranges::adjacent_find(keys_, std::greater_equal()) != keys_.end() ||
      (!empty() && std::max<int>(-keys_.front(), keys_.back()) > kLargestKey)) {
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
  if (table_.empty() && waiting_.size() + values.size() <= kMostWaiting) {
    waiting_.insert(waiting_.end(), values.begin(), values.end());
    return;
  }
  count(std::exchange(waiting_, {}));
  count(values);
}

void HistogramBuilder::count(std::span<const float> values) {
  constexpr size_t kBlock = 1024;
  std::array<int32_t, kBlock> slots;
  if (table_.empty()) table_.resize(simd::kFirstKeySlot);
  for (size_t first = 0; first < values.size(); first += kBlock) {
    const auto block = values.subspan(first, std::min(kBlock, values.size() - first));
    const auto [least, most] = simd::histogram_slots(block, lowest_, slots.data());
    const int end = lowest_ + static_cast<int>(table_.size() - simd::kFirstKeySlot) / 2;
    if (least <= most && (least < lowest_ || most >= end)) {
      lowest_ == end ? cover(least, most)
                     : cover(std::min(least, lowest_), std::max(most, end - 1));
      simd::histogram_slots(block, lowest_, slots.data());
    }
    uint64_t* table = table_.data();
#pragma GCC unroll 8
    for (size_t i = 0; i < block.size(); ++i) ++table[slots[i]];
  }
}

void HistogramBuilder::cover(int lowest, int highest) {
  constexpr int kOctave = 128;
  lowest = lowest / kOctave * kOctave;
  std::vector<uint64_t> wider(simd::kFirstKeySlot +
                              2 * ((highest / kOctave + 1) * kOctave - lowest));
  const auto keyed = table_.begin() + simd::kFirstKeySlot;
  const auto wider_keyed = std::copy(table_.begin(), keyed, wider.begin());
  if (keyed != table_.end()) std::copy(keyed, table_.end(), wider_keyed + 2 * (lowest_ - lowest));
  table_ = std::move(wider);
  lowest_ = lowest;
}

Histogram HistogramBuilder::histogram() const {
  if (table_.empty()) {
    HistogramBuilder counted;
    counted.count(waiting_);
    return counted.histogram();
  }
  std::vector<Histogram::Key> keys;
  std::vector<uint64_t> counts;
  const auto keep = [&](int64_t key, uint64_t count) {
    if (count == 0) return;
    keys.push_back(static_cast<Histogram::Key>(key));
    counts.push_back(count);
  };
  const auto pairs = std::span(table_).subspan(simd::kFirstKeySlot);
  for (int64_t i = std::ssize(pairs) / 2 - 1; i >= 0; --i) keep(-(lowest_ + i), pairs[2 * i + 1]);
  keep(0, std::accumulate(table_.begin(), table_.begin() + simd::kZeroSlots, uint64_t{0}));
  for (int64_t i = 0; i < std::ssize(pairs) / 2; ++i) keep(lowest_ + i, pairs[2 * i]);
  return {std::move(keys), std::move(counts)};
}

}  // namespace ql
#endif
