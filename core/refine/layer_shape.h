#pragma once

#include <optional>

#include "core/algorithms/layer_loss.h"
#include "core/model/model.h"
#include "core/runtime/value.h"

namespace ql {

/// An op with weights, seen as rows of its input times a row of weights for each output channel.
struct LayerShape {
  /// Operands; -1 for one that it lacks. A lookup has no input in this sense.
  int input = -1;
  int weights = 1;
  int bias = -1;
  /// The axis of the weights along which the output channels lie.
  int axis = 0;
  int64_t channels = 0;
  /// The weights of one channel: `taps` times the channels of the input that it reads.
  int64_t depth = 0;
  int64_t taps = 1;
  /// Consecutive output channels that read the same part of the input make a group.
  int64_t groups = 1;
  /// The weights are stored with a column for each channel instead of a row.
  bool channels_last = false;

  int64_t group_channels() const { return channels / groups; }
  int64_t group_inputs() const { return depth / taps; }
};

/// Nothing for an op that is no dense layer, convolution, lookup or product with one matrix.
std::optional<LayerShape> layer_shape(const Subgraph& graph, const Op& op);

/// How many rows the op has for one sample, by the shapes in the file.
int64_t declared_rows(const Subgraph& graph, const Op& op, const LayerShape& shape);

/// One row of a layer: that for a place in its result, in one sample.
struct RowChoice {
  int64_t sample = 0;
  int64_t place = 0;
};

/// About `count` rows in all, spread over `inputs`. `weights` is empty, or says for each of them
/// how much each place matters; most rows are then drawn by that. Throws Error if an input does not
/// fit the op.
std::vector<RowChoice> choose_rows(const Subgraph& graph, const Op& op, const LayerShape& shape,
                                   std::span<const Value> inputs, int64_t count,
                                   std::span<const std::vector<float>> weights = {});

/// Those rows, with the columns of all groups.
Matrix gather_rows(const Subgraph& graph, const Op& op, const LayerShape& shape,
                   std::span<const Value> inputs, std::span<const RowChoice> rows);

/// The columns of such rows that one group reads.
Matrix group_columns(const Matrix& rows, const LayerShape& shape, int64_t group);

}  // namespace ql
