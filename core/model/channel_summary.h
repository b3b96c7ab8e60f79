#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/model/buffer.h"
#include "core/model/data_type.h"
#include "core/numeric/weight_kernels.h"

// Passes over float constants of any size, a cache-sized tile at a time.

namespace ql {

/// The channels along `axis`; the whole tensor as one channel for axis -1.
Channels channels_along(const Shape& shape, int axis);

/// Calls `visit(first, values)` on the elements [begin, end) of a float32 buffer, in order, in
/// tiles whose length is a multiple of `unit`. `visit` may change the values.
void for_each_tile(const Buffer& floats, int64_t begin, int64_t end, int64_t unit,
                   const std::function<void(int64_t first, std::span<float> values)>& visit);

struct ChannelSummary {
  std::vector<float> min;
  std::vector<float> max;
  /// The sum of absolute values, which is not finite if a value is not.
  std::vector<float> magnitude;

  Range range(size_t channel) const { return {min[channel], max[channel]}; }
  bool finite() const;
};

/// One threaded pass over a float32 buffer.
ChannelSummary summarise_channels(const Buffer& floats, Channels channels);

}  // namespace ql
