#include "core/numeric/histogram_codes.h"

#include <algorithm>
#include <array>
#include <bit>

#include "core/numeric/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/numeric/histogram_codes.cpp"
#include <hwy/foreach_target.h>

#include "core/numeric/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ql::simd::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR

CodeSummary encode_block(std::span<const float> values, uint16_t* codes) {
  CodeSummary found;
  for (const float x : values) {
    const uint16_t code = std::rotl(static_cast<uint16_t>(std::bit_cast<uint32_t>(x) >> 16), 1);
    const int key = code / 2;
    found.zeros += key == 0;
    if (key == 0 || key > kLargestFiniteKey) continue;
    codes[found.count++] = code;
    found.least = std::min(found.least, key);
    found.most = std::max(found.most, key);
  }
  return found;
}

#else

/// For each mask of eight lanes, the shuffle that moves the chosen 16-bit lanes to the front.
constexpr auto kGatherings = [] {
  std::array<std::array<uint16_t, 8>, 256> shuffles{};
  for (int mask = 0; mask < 256; ++mask) {
    for (int lane = 0, front = 0; lane < 8; ++lane) {
      if ((mask >> lane & 1) != 0) shuffles[mask][front++] = 0x0100 + 0x0202 * lane;
    }
  }
  return shuffles;
}();

/// Removes the codes that are zero or `common`, and returns how many are left.
int64_t drop_codes(uint16_t* codes, int64_t count, uint16_t common) {
  const hn::Full128<uint16_t> eight;
  int64_t kept = 0;
  for (int64_t i = 0; i < count; i += 8) {
    const auto some = hn::LoadU(eight, codes + i);
    uint8_t mask[8];
    hn::StoreMaskBits(
        eight, hn::And(hn::Ne(some, hn::Zero(eight)), hn::Ne(some, hn::Set(eight, common))), mask);
    hn::StoreU(hn::TableLookupBytes(some, hn::LoadU(eight, kGatherings[mask[0]].data())), eight,
               codes + kept);
    kept += std::popcount(mask[0]);
  }
  return kept;
}

/// Saturation and masks repeat the value of the largest magnitude. Sets it apart if it is common.
void find_common_code(const uint16_t* codes, int64_t count, CodeSummary& found) {
  const hn::ScalableTag<int16_t> tag;
  const auto positive = hn::Set(tag, static_cast<int16_t>(2 * found.most));
  const auto negative = hn::Set(tag, static_cast<int16_t>(2 * found.most + 1));
  auto positives = hn::Zero(tag);
  auto negatives = hn::Zero(tag);
  for (int64_t i = 0; i < count; i += 2 * kLanes) {
    const auto some = hn::BitCast(tag, hn::LoadU(hn::ScalableTag<uint16_t>(), codes + i));
    positives = hn::Sub(positives, hn::VecFromMask(tag, hn::Eq(some, positive)));
    negatives = hn::Sub(negatives, hn::VecFromMask(tag, hn::Eq(some, negative)));
  }
  const int above = hn::GetLane(hn::SumOfLanes(tag, positives));
  const int below = hn::GetLane(hn::SumOfLanes(tag, negatives));
  if (found.most == 0 || std::max(above, below) < count / 16) return;
  found.common_code = static_cast<uint16_t>(2 * found.most + (below > above ? 1 : 0));
  found.common_count = std::max(above, below);
}

CodeSummary encode_block(std::span<const float> values, uint16_t* codes) {
  const hn::ScalableTag<int16_t> keys;
  const hn::ScalableTag<uint16_t> halves;
  const hn::ScalableTag<uint32_t> words;
  const auto largest_finite = hn::Set(keys, kLargestFiniteKey);
  auto least = largest_finite;
  auto most = hn::Zero(keys);
  auto not_finite = hn::Zero(keys);
  auto dropped = hn::Zero(keys);
  const int64_t size = std::ssize(values);
  int64_t count = 0;
  for (; count < size; count += 2 * kLanes) {
    // The upper halves of two vectors, interleaved: the order does not matter to a histogram.
    const int64_t second = std::min(count + kLanes, size);
    const auto a = hn::BitCast(words, load_lanes(kFloats, values.data() + count, size - count));
    const auto b = hn::BitCast(halves, load_lanes(kFloats, values.data() + second, size - second));
    const auto upper = hn::OddEven(b, hn::BitCast(halves, hn::ShiftRight<16>(a)));
    const auto key = hn::And(hn::BitCast(keys, upper), hn::Set(keys, 0x7FFF));
    const auto infinite = hn::VecFromMask(keys, hn::Gt(key, largest_finite));
    const auto drop = hn::Or(infinite, hn::VecFromMask(keys, hn::Eq(key, hn::Zero(keys))));
    not_finite = hn::Sub(not_finite, infinite);
    dropped = hn::Sub(dropped, drop);
    least = hn::Min(least, hn::Or(key, hn::And(drop, largest_finite)));
    most = hn::Max(most, hn::AndNot(drop, key));
    const auto code = hn::Or(hn::ShiftLeft<1>(upper), hn::ShiftRight<15>(upper));
    hn::StoreU(hn::AndNot(hn::BitCast(halves, drop), code), halves, codes + count);
  }
  CodeSummary found{.count = count,
                    .least = hn::GetLane(hn::MinOfLanes(keys, least)),
                    .most = hn::GetLane(hn::MaxOfLanes(keys, most))};
  find_common_code(codes, count, found);
  if (found.common_count > 0 || !hn::AllTrue(keys, hn::Eq(dropped, hn::Zero(keys)))) {
    found.count = drop_codes(codes, count, found.common_code);
  }
  found.zeros =
      size - found.count - found.common_count - hn::GetLane(hn::SumOfLanes(keys, not_finite));
  return found;
}

#endif

}  // namespace ql::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ql::simd {

HWY_EXPORT(encode_block);

CodeSummary encode_for_histogram(std::span<const float> values, uint16_t* codes) {
  return HWY_DYNAMIC_DISPATCH(encode_block)(values, codes);
}

}  // namespace ql::simd
#endif
