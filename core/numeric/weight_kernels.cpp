#include "core/numeric/weight_kernels.h"

#include <algorithm>
#include <cmath>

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
  const hn::Rebind<int8_t, D> narrow;
  const hn::RebindToSigned<D> whole;
  hn::StoreU(hn::DemoteTo(narrow, hn::ConvertTo(whole, hn::Round(clamped))), narrow, out);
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

void rotate(std::span<float> values, int64_t size) {
  const float norm = 1 / std::sqrt(static_cast<float>(size));
  for (float* group = values.data(); group < values.data() + values.size(); group += size) {
    int64_t half = 1;
    if (size >= 4) {
      for (float* v = group; v < group + size; v += 4) {
        const float sum[2] = {v[0] + v[1], v[2] + v[3]};
        const float difference[2] = {v[0] - v[1], v[2] - v[3]};
        v[0] = sum[0] + sum[1];
        v[1] = difference[0] + difference[1];
        v[2] = sum[0] - sum[1];
        v[3] = difference[0] - difference[1];
      }
      half = 4;
    }
    for (; half < size; half *= 2) {
      for (float* low = group; low < group + size; low += 2 * half) {
        const auto butterfly = [=](auto d, size_t i) HWY_ATTR {
          const auto a = hn::LoadU(d, low + i);
          const auto b = hn::LoadU(d, low + half + i);
          hn::StoreU(hn::Add(a, b), d, low + i);
          hn::StoreU(hn::Sub(a, b), d, low + half + i);
        };
        if (half == 4 && hn::Lanes(Wide()) == 8) {
          butterfly(hn::CappedTag<float, 4>(), 0);
        } else {
          for_each_vector(half, butterfly);
        }
      }
    }
    for_each_vector(size, [=](auto d, size_t i) HWY_ATTR {
      hn::StoreU(hn::Mul(hn::LoadU(d, group + i), hn::Set(d, norm)), d, group + i);
    });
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
