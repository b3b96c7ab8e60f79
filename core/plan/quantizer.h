#pragma once

#include <optional>

#include "core/model/model.h"
#include "core/numeric/affine.h"

namespace ql {

/// The values that a tensor was rounded to in training or by an earlier conversion. Unsigned
/// integers are shifted into the signed range, which changes no real value.
struct TrainedGrid {
  int bits = 8;
  Grid grid;
  /// Per tensor or per channel.
  Quantization parameters;

  /// Of a tensor that is quantized with sound parameters, and not in blocks.
  static std::optional<TrainedGrid> of(const Tensor& tensor);
  /// Of the result of QUANTIZE or FAKE_QUANT, or of the operand of DEQUANTIZE.
  static std::optional<TrainedGrid> of(const Subgraph& graph, const Op& op);

  ScaleAndZeroPoint first() const {
    return {parameters.scales[0], static_cast<int32_t>(parameters.zero_points[0])};
  }
  bool symmetric() const;

  /// Moves the values of a tensor of that shape onto the grid.
  void round(const Shape& shape, std::span<float> values) const;

  bool operator==(const TrainedGrid& other) const {
    return bits == other.bits && grid.min == other.grid.min && parameters == other.parameters;
  }
};

}  // namespace ql
