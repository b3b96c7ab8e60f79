#include "core/numeric/weight_kernels.h"

#include <algorithm>
#include <cmath>

#include "core/numeric/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/numeric/weight_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ql::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Eight lanes already outrun the memory, and every block size is a multiple of eight.
using Wide = hn::CappedTag<float, 8>;
using Single = hn::CappedTag<float, 1>;

/// Calls `step(tag, i)` over [0, count) with whole vectors, then with single lanes.
template <class Step>
HWY_INLINE void for_each_vector(size_t count, Step step) {
  const size_t lanes = hn::Lanes(Wide());
  size_t i = 0;
  for (; i + lanes <= count; i += lanes) step(Wide(), i);
  for (; i < count; ++i) step(Single(), i);
}

/// Calls `visit(offset, length, channel)` for each stretch that lies in one channel or, where
/// channels alternate element by element, for each stretch of consecutive channels.
template <class Visit>
HWY_INLINE void for_each_stretch(size_t size, int64_t first, Channels channels, Visit visit) {
  const bool alternating = channels.run == 1;
  const int64_t period = alternating ? channels.count : channels.run;
  int64_t phase = first % period;
  int64_t channel = first / channels.run % channels.count;
  for (size_t done = 0; done < size; phase = 0) {
    const size_t length = std::min<size_t>(size - done, period - phase);
    visit(done, length, channel);
    done += length;
    channel = alternating || channel + 1 == channels.count ? 0 : channel + 1;
  }
}

HWY_INLINE void accumulate_run(const float* values, size_t count, float& min, float& max,
                               float& magnitude) {
  const Wide d;
  const size_t lanes = hn::Lanes(d);
  auto low = hn::Set(d, min);
  auto high = hn::Set(d, max);
  auto sum = hn::Zero(d);
  size_t i = 0;
  for (; i + 2 * lanes <= count; i += 2 * lanes) {
    const auto a = hn::LoadU(d, values + i);
    const auto b = hn::LoadU(d, values + i + lanes);
    low = hn::Min(low, hn::Min(a, b));
    high = hn::Max(high, hn::Max(a, b));
    sum = hn::Add(sum, hn::Add(hn::Abs(a), hn::Abs(b)));
  }
  min = hn::GetLane(hn::MinOfLanes(d, low));
  max = hn::GetLane(hn::MaxOfLanes(d, high));
  magnitude += hn::GetLane(hn::SumOfLanes(d, sum));
  for (; i < count; ++i) {
    min = std::min(min, values[i]);
    max = std::max(max, values[i]);
    magnitude += std::abs(values[i]);
  }
}

void accumulate(std::span<const float> values, int64_t first, Channels channels,
                ChannelTotals totals) {
  for_each_stretch(
      values.size(), first, channels, [&](size_t at, size_t length, int64_t c) HWY_ATTR {
        const float* source = values.data() + at;
        if (channels.run != 1) {
          return accumulate_run(source, length, totals.min[c], totals.max[c], totals.magnitude[c]);
        }
        for_each_vector(length, [&](auto d, size_t i) HWY_ATTR {
          const auto v = hn::LoadU(d, source + i);
          hn::StoreU(hn::Min(v, hn::LoadU(d, totals.min + c + i)), d, totals.min + c + i);
          hn::StoreU(hn::Max(v, hn::LoadU(d, totals.max + c + i)), d, totals.max + c + i);
          hn::StoreU(hn::Add(hn::Abs(v), hn::LoadU(d, totals.magnitude + c + i)), d,
                     totals.magnitude + c + i);
        });
      });
}

/// A true division, not a product with the reciprocal, which would round some halves differently.
template <class D, class V>
HWY_INLINE void round_vector(D d, const float* source, V scale, V zero, Grid grid, int8_t* out) {
  const auto steps = hn::Add(hn::Div(hn::LoadU(d, source), scale), zero);
  const auto clamped = hn::Min(hn::Max(steps, hn::Set(d, static_cast<float>(grid.min))),
                               hn::Set(d, static_cast<float>(grid.max)));
  // At this size floats are a whole step apart, so adding rounds, into the lowest byte.
  const auto rounded = hn::Add(clamped, hn::Set(d, 0x1.8p23F));
  const hn::Rebind<uint8_t, D> narrow;
  hn::StoreU(hn::TruncateTo(narrow, hn::BitCast(hn::RebindToUnsigned<D>(), rounded)), narrow,
             reinterpret_cast<uint8_t*>(out));
}

void round_all(std::span<const float> values, int64_t first, Channels channels, const float* scales,
               const float* zero_points, Grid grid, int8_t* out) {
  for_each_stretch(
      values.size(), first, channels, [=](size_t at, size_t length, int64_t c) HWY_ATTR {
        const float* source = values.data() + at;
        if (channels.run == 1) {
          return for_each_vector(length, [=](auto d, size_t i) HWY_ATTR {
            const auto zero = zero_points ? hn::LoadU(d, zero_points + c + i) : hn::Zero(d);
            round_vector(d, source + i, hn::LoadU(d, scales + c + i), zero, grid, out + at + i);
          });
        }
        const float scale = scales[c];
        const float zero = zero_points ? zero_points[c] : 0;
        for_each_vector(length, [=](auto d, size_t i) HWY_ATTR {
          round_vector(d, source + i, hn::Set(d, scale), hn::Set(d, zero), grid, out + at + i);
        });
      });
}

void magnitudes(std::span<const float> values, int64_t block_size, float* out) {
  // As integers, absolute values keep their order, and NaN lies above them all.
  const Wide d;
  const hn::RebindToSigned<Wide> bits;
  for (size_t start = 0; start < values.size(); start += block_size) {
    auto high = hn::Zero(bits);
    for (int64_t i = 0; i < block_size; i += static_cast<int64_t>(hn::Lanes(d))) {
      high = hn::Max(high, hn::BitCast(bits, hn::Abs(hn::LoadU(d, values.data() + start + i))));
    }
    *out++ = hn::GetLane(hn::BitCast(d, hn::MaxOfLanes(bits, high)));
  }
}

Tail tail(std::span<const float> values, float threshold) {
  // Always 32 partial sums, whatever the vector width, so that every processor rounds alike.
  constexpr size_t kSums = 32;
  const Wide d;
  HWY_ALIGN float counts[kSums] = {};
  HWY_ALIGN float sums[kSums] = {};
  size_t i = 0;
  for (; i + kSums <= values.size(); i += kSums) {
#pragma GCC unroll 8
    for (size_t j = 0; j < kSums; j += hn::Lanes(d)) {
      const auto size = hn::Abs(hn::LoadU(d, values.data() + i + j));
      const auto beyond = hn::Ge(size, hn::Set(d, threshold));
      const auto one = hn::IfThenElseZero(beyond, hn::Set(d, 1));
      hn::Store(hn::Add(hn::Load(d, counts + j), one), d, counts + j);
      hn::Store(hn::Add(hn::Load(d, sums + j), hn::IfThenElseZero(beyond, size)), d, sums + j);
    }
  }
  Tail total;
  for (size_t j = 0; j < kSums; ++j) total = {total.count + counts[j], total.sum + sums[j]};
  for (; i < values.size(); ++i) {
    const float size = std::abs(values[i]);
    if (size >= threshold) total = {total.count + 1, total.sum + size};
  }
  return total;
}

/// The butterflies between the lanes of one vector.
template <class D, class V>
HWY_INLINE V mix_lanes(D d, V v) {
  [[maybe_unused]] const auto mix = [&](V partners, uint32_t half) HWY_ATTR {
    const hn::RebindToUnsigned<D> bits;
    const auto upper = hn::RebindMask(d, hn::TestBit(hn::Iota(bits, 0), hn::Set(bits, half)));
    v = hn::Add(partners, hn::Xor(v, hn::IfThenElseZero(upper, hn::SignBit(d))));
  };
#if HWY_TARGET != HWY_SCALAR
  if constexpr (hn::MaxLanes(D()) >= 4) {
    mix(hn::Shuffle2301(v), 1);
    mix(hn::Shuffle1032(v), 2);
  }
  if constexpr (hn::MaxLanes(D()) == 8) mix(hn::SwapAdjacentBlocks(v), 4);
#endif
  return v;
}

/// Up to three rounds of butterflies at once, among kWays vectors that lie `half` apart. `load`
/// and `store` may change what passes through them.
template <size_t kWays, class D, class Load, class Store>
HWY_INLINE void mix_vectors(D d, std::span<float> values, size_t half, Load load, Store store) {
  for (size_t start = 0; start < values.size(); start += kWays * half) {
    for (float* at = &values[start]; at < &values[start] + half; at += hn::Lanes(d)) {
      hn::Vec<D> v[kWays];
#pragma GCC unroll 8
      for (size_t i = 0; i < kWays; ++i) v[i] = load(hn::LoadU(d, at + i * half));
#pragma GCC unroll 3
      for (size_t step = 1; step < kWays; step *= 2) {
#pragma GCC unroll 8
        for (size_t i = 0; i < kWays; ++i) {
          if ((i & step) != 0) continue;
          const auto sum = hn::Add(v[i], v[i | step]);
          v[i | step] = hn::Sub(v[i], v[i | step]);
          v[i] = sum;
        }
      }
#pragma GCC unroll 8
      for (size_t i = 0; i < kWays; ++i) hn::StoreU(store(v[i]), d, at + i * half);
    }
  }
}

/// The rounds go from near to far whatever the vectors' width, so every processor rounds alike.
template <class D>
HWY_INLINE void rotate_group(D d, std::span<float> group, float norm) {
  const auto same = [](auto v) HWY_ATTR { return v; };
  const auto mixed = [d](auto v) HWY_ATTR { return mix_lanes(d, v); };
  const auto scaled = [d, norm](auto v) HWY_ATTR { return hn::Mul(v, hn::Set(d, norm)); };
  const auto finish = [&](size_t half, auto load) HWY_ATTR {
    switch (group.size() / half) {
      case 1: return mix_vectors<1>(d, group, half, load, scaled);
      case 2: return mix_vectors<2>(d, group, half, load, scaled);
      case 4: return mix_vectors<4>(d, group, half, load, scaled);
      default: return mix_vectors<8>(d, group, half, load, scaled);
    }
  };
  size_t half = hn::Lanes(d);
  if (8 * half >= group.size()) return finish(half, mixed);
  mix_vectors<8>(d, group, half, mixed, same);
  for (half *= 8; 8 * half < group.size(); half *= 8) mix_vectors<8>(d, group, half, same, same);
  finish(half, same);
}

void rotate(std::span<float> values, int64_t size) {
  const float norm = 1 / std::sqrt(static_cast<float>(size));
  for (size_t start = 0; start < values.size(); start += size) {
    if (size >= static_cast<int64_t>(hn::Lanes(Wide()))) {
      rotate_group(Wide(), values.subspan(start, size), norm);
    } else {
      rotate_group(Single(), values.subspan(start, size), norm);
    }
  }
}

}  // namespace
}  // namespace ql::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ql {

HWY_EXPORT(accumulate);
HWY_EXPORT(round_all);
HWY_EXPORT(magnitudes);
HWY_EXPORT(tail);
HWY_EXPORT(rotate);

void accumulate_channels(std::span<const float> values, int64_t first, Channels channels,
                         ChannelTotals totals) {
  HWY_DYNAMIC_DISPATCH(accumulate)(values, first, channels, totals);
}

void round_channels(std::span<const float> values, int64_t first, Channels channels,
                    const float* scales, const float* zero_points, Grid grid, int8_t* out) {
  HWY_DYNAMIC_DISPATCH(round_all)(values, first, channels, scales, zero_points, grid, out);
}

void block_magnitudes(std::span<const float> values, int64_t block_size, float* out) {
  HWY_DYNAMIC_DISPATCH(magnitudes)(values, block_size, out);
}

Tail tail_beyond(std::span<const float> values, float threshold) {
  return HWY_DYNAMIC_DISPATCH(tail)(values, threshold);
}

void hadamard_rotate(std::span<float> values, int64_t size) {
  HWY_DYNAMIC_DISPATCH(rotate)(values, size);
}

}  // namespace ql
#endif
