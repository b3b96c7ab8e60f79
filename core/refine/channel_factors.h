#pragma once

#include "core/refine/channel_classes.h"

namespace ql {

/// A factor for each class, chosen for the least noise at the outputs as far as channel ranges and
/// weights can foretell it. Empty if that would gain too little.
std::vector<float> choose_channel_factors(const PreparedModel& model, const Plan& plan,
                                          const Statistics& statistics, SubgraphId subgraph,
                                          const ChannelClasses& classes);

/// Calls `visit(output channel, input channel, weight)` on a layer's weights from `first` on.
template <class Weight, class Visit>
void for_each_weight(const LayerShape& shape, int64_t first, std::span<Weight> weights,
                     Visit visit) {
  const int64_t row_length = shape.channels_last ? shape.channels : shape.group_inputs();
  const int64_t per_group = shape.group_channels();
  for (int64_t i = 0; i < std::ssize(weights); i += row_length) {
    const int64_t row = (first + i) / row_length;
    for (int64_t j = 0; j < row_length; ++j) {
      const int64_t channel = shape.channels_last ? j : row / shape.taps;
      const int64_t column = shape.channels_last ? row % shape.group_inputs() : j;
      visit(channel,
            shape.groups == 1 ? column : channel / per_group * shape.group_inputs() + column,
            weights[i + j]);
    }
  }
}

}  // namespace ql
