#pragma once

#include <vector>

#include "core/calibration/statistics.h"
#include "core/plan/plan.h"
#include "core/plan/prepared_model.h"
#include "core/refine/layer_shape.h"

namespace ql {

/// Which channels of a subgraph's activations can be multiplied by a positive factor without
/// changing its outputs. A layer's weights take up any factors on either side; ops such as RELU,
/// pooling and ADD pass a factor on, so the channels that they join must share it.
///
///   CONV_2D --- RELU --- DEPTHWISE_CONV_2D
///   rows * f    x * f    columns / f
struct ChannelClasses {
  /// The class of the channels that must stay as they are.
  static constexpr int32_t kFixed = 0;

  /// An input's channel that becomes a channel of the result.
  struct Link {
    TensorId input;
    int32_t from = 0;
    int32_t to = 0;
  };

  ChannelClasses(const PreparedModel& model, const Plan& plan, const Statistics& statistics,
                 SubgraphId subgraph);

  int32_t count = 1;
  /// For each channel along the last axis. Empty for a tensor without channel statistics.
  IdVector<TensorId, std::vector<int32_t>> of;
  /// The layers whose weights and bias are theirs alone and may be rescaled.
  std::map<OpId, LayerShape> layers;
  IdVector<OpId, std::vector<Link>> links;
  /// Results of a RELU6. A factor keeps the function, on the samples, if it is at least 1 and
  /// leaves the channel below 6.
  std::vector<TensorId> capped;
};

}  // namespace ql
