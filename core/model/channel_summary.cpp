#include "core/model/channel_summary.h"

#include <cmath>
#include <limits>
#include <memory>

#include "core/support/parallel.h"

namespace ql {
namespace {

/// 64 KiB, which stays in the cache between being read from the file and being worked on.
constexpr int64_t kTileElements = 1 << 14;
constexpr int64_t kLeastPieceElements = 1 << 18;
constexpr int64_t kMostPieces = 64;

ChannelSummary empty_summary(int64_t channels) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  return {std::vector(channels, kInfinity), std::vector(channels, -kInfinity),
          std::vector(channels, 0.0F)};
}

void accumulate_range(const Buffer& floats, int64_t begin, int64_t end, Channels channels,
                      ChannelSummary& summary) {
  for_each_tile(floats, begin, end, 1, [&](int64_t first, std::span<float> values) {
    accumulate_channels(values, first, channels,
                        {summary.min.data(), summary.max.data(), summary.magnitude.data()});
  });
}

}  // namespace

Channels channels_along(const Shape& shape, int axis) {
  const int64_t run = element_count(std::span(shape).subspan(axis + 1));
  return {axis < 0 ? 1 : shape[axis], std::max<int64_t>(run, 1)};
}

void for_each_tile(const Buffer& floats, int64_t begin, int64_t end, int64_t unit,
                   const std::function<void(int64_t, std::span<float>)>& visit) {
  const int64_t tile = std::min(end - begin, std::max(kTileElements / unit * unit, unit));
  const auto storage = std::make_unique_for_overwrite<float[]>(tile);
  for (int64_t first = begin; first < end; first += tile) {
    const std::span values(storage.get(), std::min(tile, end - first));
    floats.read(first * sizeof(float), std::as_writable_bytes(values));
    visit(first, values);
  }
}

bool ChannelSummary::finite() const {
  return std::ranges::all_of(magnitude, [](float sum) { return std::isfinite(sum); });
}

ChannelSummary summarise_channels(const Buffer& floats, Channels channels) {
  const auto size = static_cast<int64_t>(floats.size() / sizeof(float));
  ChannelSummary total = empty_summary(channels.count);
  if (channels.count > 1 && channels.count * channels.run == size) {
    // Each channel is one stretch of the buffer, so the threads write different entries.
    const int64_t grain = std::max<int64_t>(kLeastPieceElements / channels.run, 1) * channels.run;
    parallel_for(size, grain, [&](int64_t begin, int64_t end) {
      accumulate_range(floats, begin, end, channels, total);
    });
    return total;
  }

  const int64_t grain = std::max(kLeastPieceElements, size / kMostPieces + 1);
  std::vector<ChannelSummary> pieces((size + grain - 1) / grain, total);
  parallel_for(size, grain, [&](int64_t begin, int64_t end) {
    accumulate_range(floats, begin, end, channels, pieces[begin / grain]);
  });
  for (const ChannelSummary& piece : pieces) {
    for (int64_t c = 0; c < channels.count; ++c) {
      total.min[c] = std::min(total.min[c], piece.min[c]);
      total.max[c] = std::max(total.max[c], piece.max[c]);
      total.magnitude[c] += piece.magnitude[c];
    }
  }
  return total;
}

}  // namespace ql
