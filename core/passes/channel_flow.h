#pragma once

#include "core/passes/prunable_layer.h"

namespace ql {

/// How the channels along the last axis of a subgraph's activations hang together. A layer may
/// lose any channels on either side. Other ops pass channels on, so those that they join make a
/// group, which stays or goes as a whole.
struct ChannelFlow {
  struct Group {
    /// It reaches a port, or an op whose channels we cannot change.
    bool bound = false;
    /// In `clauses`: why it is bound, or else why a constant in it does not stay one; -1 for none.
    int32_t clause = -1;
  };

  /// Adds a note for each layer whose weights it cannot follow.
  ChannelFlow(Rewrite& rewrite, SubgraphId subgraph);

  /// For each channel; empty for a tensor that is no activation with real values.
  IdVector<TensorId, ChannelLevels> levels;
  IdVector<TensorId, std::vector<int32_t>> group_of;
  std::vector<Group> groups;
  std::vector<std::string> clauses;
  std::map<OpId, PrunableLayer> layers;
  /// The other ops that pass channels on.
  std::vector<OpId> carriers;
};

/// The values of an int32 constant; none for any other tensor.
std::vector<int32_t> constant_indices(Rewrite& rewrite, TensorRef tensor);

}  // namespace ql
