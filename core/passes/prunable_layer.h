#pragma once

#include "core/passes/channel_levels.h"
#include "core/passes/constant_slices.h"

namespace ql {

/// A CONV_2D, DEPTHWISE_CONV_2D or FULLY_CONNECTED as a row of weights for each output channel. A
/// row has a weight for each tap and input channel; a dense layer's taps are the pixels of an input
/// that it flattens itself.
class PrunableLayer {
 public:
  static bool is_layer(OpCode code);
  /// Why channels cannot be taken from a layer, as a clause; empty if they can.
  static std::string_view obstacle(Rewrite& rewrite, OpRef op);

  /// Reads all its weights, a row at a time. `op` must have no obstacle.
  PrunableLayer(Rewrite& rewrite, OpRef op, ChannelLevels input);

  bool is_depthwise() const { return depthwise_; }
  /// It quantizes its input on every run, with a scale that every channel has a say in.
  bool is_dynamic() const { return dynamic_; }
  const ChannelLevels& output() const { return output_; }
  /// Whether a row's result would be constant but for the padding.
  bool differs_at_borders(int32_t row) const { return bordered_[row]; }

  /// Whether an input channel adds enough to a row to show in a float32 result.
  bool reads(int32_t row, int32_t channel) const { return reads_[row * width_ + channel]; }
  /// Why the bias cannot stand in for a constant input channel exactly; empty if it can.
  std::string_view why_not_folded(int32_t channel) const;

  /// Keeps only these channels, and returns how many constant ones went into the bias.
  int prune(Rewrite& rewrite, ConstantSlicer& slicer, const Kept& rows, const Kept& inputs) const;

 private:
  void find_windows(const Op& op, const Tensor& input, const Tensor& weights);
  std::vector<float> row(int32_t index) const;
  const ChannelLevel& input_of(int32_t row, int64_t column) const;
  /// The typical size of what each column adds to a row.
  std::vector<double> terms(int32_t index, std::span<const float> weights) const;
  ChannelLevel sum_of(int32_t index, double loudest);
  void fold(Rewrite& rewrite, ConstantSlicer& slicer, const Kept& rows, const Kept& folded) const;

  OpRef op_;
  ChannelLevels input_;
  ChannelLevels output_;
  bool depthwise_ = false;
  bool dynamic_ = false;
  int32_t rows_ = 0;
  int64_t taps_ = 1;
  /// The input channels that one row reads.
  int64_t width_ = 1;
  Buffer weights_;
  std::vector<float> bias_;
  std::string_view bias_obstacle_;
  /// Each set of taps that lie in the input, and not in its padding, at some pixel of the result.
  std::vector<std::vector<int64_t>> windows_;
  std::vector<bool> reads_;
  std::vector<bool> bordered_;
};

}  // namespace ql
