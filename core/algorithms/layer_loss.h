#pragma once

#include <vector>

#include "core/algorithms/matrix.h"

namespace ql {

/// What a layer multiplies its weights by: one row for each value of an output channel.
struct LayerRows {
  /// As the quantized model has them.
  Matrix inputs;
  /// The float model's rows minus those; empty where they are to count as equal.
  Matrix drift;
};

/// The squared error of one output channel over some rows, as a function of its weights w and
/// their rounding errors e:
///
///   |drift w + inputs e|^2 + damping = |U e + z|^2 + constant
///
/// U is triangular, so e can be chosen one column at a time from the last, each making up for
/// those before it. That is GPTQ (Frantar et al., 2022) without its matrix inverse, and z makes the
/// layer also undo what it can of the errors that reach it.
class LayerLoss {
 public:
  struct Options {
    /// A bias takes up the mean error, so only the deviations from the mean count.
    bool centred = false;
    /// How much an error counts wherever it is, as a share of what it does in an average column.
    float damping = 0;
    /// How many output channels will be rounded, which decides how z is best computed.
    int64_t channels = 1;
  };

  /// Columns whose errors make up for each other. A wide layer has several, to bound memory.
  struct Segment {
    /// The position of its first column in order().
    int64_t first = 0;
    Matrix upper;
    /// z = solved_drift w, where that is cheaper than going through the rows for each channel.
    Matrix solved_drift;
  };

  /// Without any rows, all errors count alike.
  LayerLoss(LayerRows rows, const Options& options);

  /// False for rows that are not finite.
  bool valid() const { return valid_; }
  /// The columns from the quietest to the busiest.
  const std::vector<int32_t>& order() const { return order_; }
  const std::vector<Segment>& segments() const { return segments_; }

  /// z for weights that have a column for each channel and a row for each column of the segment.
  Matrix pending(const Segment& segment, MatrixView weights) const;

  /// What to add to a channel's bias; 0 unless the loss is centred. Both are in the layer's order.
  float bias_offset(std::span<const float> weights, std::span<const float> errors) const;

 private:
  void prepare(Segment& segment, int64_t width, const Options& options, float mean_energy);

  LayerRows rows_;
  std::vector<float> input_means_;
  std::vector<float> drift_means_;
  std::vector<int32_t> order_;
  std::vector<Segment> segments_;
  bool valid_ = true;
};

}  // namespace ql
