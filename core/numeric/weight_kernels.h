#pragma once

#include <cstdint>
#include <span>

#include "core/numeric/affine.h"

// The vectorised inner loops of weight quantization. Results are the same on every processor.

namespace ql {

/// Element i of a tensor belongs to channel (i / run) % count. Blocks are channels too.
struct Channels {
  int64_t count = 1;
  int64_t run = 1;
};

/// One entry per channel. `magnitude` sums absolute values, so a NaN or an infinity shows in it.
struct ChannelTotals {
  float* min;
  float* max;
  float* magnitude;
};

/// Folds `values`, which start at element `first` of their tensor, into `totals`.
void accumulate_channels(std::span<const float> values, int64_t first, Channels channels,
                         ChannelTotals totals);

/// out[i] = clamp(nearest even(values[i] / scale + zero_point)), with the scale and zero point of
/// each value's channel. `zero_points` may be null for all zeros.
void round_channels(std::span<const float> values, int64_t first, Channels channels,
                    const float* scales, const float* zero_points, Grid grid, int8_t* out);

/// The largest absolute value of each block. `block_size` is a multiple of 32. A block with a NaN
/// gets NaN.
void block_magnitudes(std::span<const float> values, int64_t block_size, float* out);

struct Tail {
  float count = 0;
  float sum = 0;
};

/// The number and the sum of the absolute values that are at least `threshold`.
Tail tail_beyond(std::span<const float> values, float threshold);

/// Multiplies each group of `size` values, a power of two, by the orthonormal Hadamard matrix.
/// Doing so twice gives the values back.
void hadamard_rotate(std::span<float> values, int64_t size);

}  // namespace ql
