#pragma once

#include <cmath>
#include <vector>

#include "core/model/model.h"

namespace ql {

/// What the weights alone say of the real values in one channel of an activation.
struct ChannelLevel {
  /// No input takes it outside these.
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
  /// A guess at their magnitude, which only tells a faint channel from an ordinary one.
  double size = 1;

  static ChannelLevel exactly(double value) { return {value, value, std::abs(value)}; }
  bool is_constant() const { return low == high; }
  bool is_zero() const { return low == 0 && high == 0; }

  ChannelLevel plus(const ChannelLevel& other) const;
  ChannelLevel times(const ChannelLevel& other) const;
  /// Of a channel that holds values of either.
  ChannelLevel or_else(const ChannelLevel& other) const;
  ChannelLevel clamped(double least, double most) const;
  /// After the op's fused activation, and rounded as `result` stores it by a kernel that may be
  /// off by `slack` steps before it rounds.
  ChannelLevel written(const Op& op, const Tensor& result, double slack) const;
};

using ChannelLevels = std::vector<ChannelLevel>;

/// What an op that maps each value on its own makes of a channel; nothing for any other op.
std::optional<ChannelLevel> mapped_level(const Op& op, const ChannelLevel& input);

}  // namespace ql
