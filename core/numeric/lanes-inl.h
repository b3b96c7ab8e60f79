// Helpers for code that is compiled once per instruction set; hence Highway's toggling guard.
#if defined(QL_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef QL_LANES_INL_H
#undef QL_LANES_INL_H
#else
#define QL_LANES_INL_H
#endif

#include <hwy/highway.h>

#include <cstring>

HWY_BEFORE_NAMESPACE();
namespace ql::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kFloats;
constexpr hn::ScalableTag<int32_t> kInts;
constexpr int64_t kLanes = hn::MaxLanes(kFloats);
using Floats = hn::Vec<hn::ScalableTag<float>>;
using Ints = hn::Vec<hn::ScalableTag<int32_t>>;

/// The first `count` lanes from memory, and zeros.
template <class Tag, class T>
HWY_INLINE hn::Vec<Tag> load_lanes(Tag tag, const T* from, int64_t count) {
  if (HWY_LIKELY(count >= kLanes)) return hn::LoadU(tag, from);
  T lanes[kLanes] = {};
  std::memcpy(lanes, from, count * sizeof(T));
  return hn::LoadU(tag, lanes);
}

template <class Tag, class T>
HWY_INLINE void store_lanes(hn::Vec<Tag> vector, Tag tag, T* to, int64_t count) {
  if (HWY_LIKELY(count >= kLanes)) return hn::StoreU(vector, tag, to);
  T lanes[kLanes];
  hn::StoreU(vector, tag, lanes);
  std::memcpy(to, lanes, count * sizeof(T));
}

/// Integers of any width up to 32 bits, one a lane.
template <class T>
HWY_INLINE Ints load_widened(const T* from, int64_t count) {
  const auto narrow = load_lanes(hn::Rebind<T, hn::ScalableTag<int32_t>>(), from, count);
  if constexpr (sizeof(T) == 4) {
    return narrow;
  } else {
    return hn::PromoteTo(kInts, narrow);
  }
}

template <class T>
HWY_INLINE void store_narrowed(Ints vector, T* to, int64_t count) {
  const hn::Rebind<T, hn::ScalableTag<int32_t>> tag;
  if constexpr (sizeof(T) == 4) {
    store_lanes(vector, tag, to, count);
  } else {
    store_lanes(hn::DemoteTo(tag, vector), tag, to, count);
  }
}

/// NaN stays NaN, so that calibration sees where it goes. x86 returns the second operand for one.
HWY_INLINE Floats clamped(Floats x, Floats low, Floats high) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
  return hn::Min(high, hn::Max(low, x));
#else
  return hn::IfThenElse(hn::Gt(x, high), high, hn::IfThenElse(hn::Lt(x, low), low, x));
#endif
}

}  // namespace ql::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
