#pragma once

#include <vector>

#include "core/algorithms/layer_loss.h"
#include "core/numeric/affine.h"

namespace ql {

/// Some output channels of a layer, one a row.
struct RoundedRows {
  /// With the zero points taken off.
  Matrix integers;
  /// A column for each block, or one for the whole row.
  Matrix scales;
};

/// What rounding may choose from.
struct RoundingFreedom {
  Grid grid;
  /// For each row, or none.
  std::span<const int64_t> zero_points;
  /// Whether to look for better scales than the given ones.
  bool search = false;
  /// Scales are those of blocks, which have few significant bits.
  bool blocks = false;
  /// Bounds on searched scales that are not those of blocks: one for each row or none, and one.
  std::span<const float> least_scales;
  float most_scale = 0;
  /// How many scales of a row are rounded in full and compared. A power of two.
  int64_t attempts = 1;
};

/// The integers, and perhaps scales, with a small loss. `scales` are the algorithm's own.
RoundedRows round_with_feedback(const LayerLoss& loss, const Matrix& weights, const Matrix& scales,
                                const RoundingFreedom& freedom);

}  // namespace ql
