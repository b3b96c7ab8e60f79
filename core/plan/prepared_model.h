#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "core/model/channel_summary.h"
#include "core/model/connectivity.h"
#include "core/model/model.h"
#include "core/passes/rearrangement.h"
#include "core/plan/quantizer.h"

namespace ql {

/// An opened model with what planning needs to know of it, none of which depends on a recipe.
/// Ids are those of the opened file. Immutable, and safe to share between threads.
class PreparedModel {
 public:
  explicit PreparedModel(Model model);

  const Model& model() const { return model_; }
  const Connectivity& connectivity(SubgraphId subgraph) const { return graphs_[subgraph].links; }

  /// An op that runs the subgraph; nothing for one that only the application runs.
  std::optional<OpRef> caller(SubgraphId subgraph) const { return graphs_[subgraph].caller; }

  /// Whether the tensor's values are known: it is stored in the model, or it is what ops that
  /// unpack, rearrange or round make of such a tensor.
  bool is_constant(TensorRef ref) const { return source(ref).tensor.valid(); }

  /// The first tensor of the model with the same values, type and shape as the one that `ref`
  /// unpacks: equal constants have one source. Its tensor is none for an activation.
  TensorRef source(TensorRef ref) const { return graphs_[ref.subgraph].sources[ref.tensor]; }

  /// The tensor whose buffer a constant comes from.
  TensorRef stored(TensorRef constant) const;

  /// The grid that a constant's values lie on, if the model says so.
  std::optional<TrainedGrid> grid(TensorRef constant) const;

  /// Whether QUANTIZE, DEQUANTIZE or FAKE_QUANT ops give parameters to some of its activations.
  bool has_quantizers() const { return has_quantizers_; }

  /// A constant as dense float32.
  Buffer values(TensorRef constant) const;

  /// Of a constant along `axis`, or as a whole for -1. Computed on first use and then kept.
  const ChannelSummary& summary(TensorRef constant, int axis) const;

 private:
  struct Graph {
    Connectivity links;
    IdVector<TensorId, TensorRef> sources;
    std::optional<OpRef> caller;
  };

  /// How a constant is computed from another: rearranged, or else rounded to `grid`.
  struct Derivation {
    TensorRef from;
    std::optional<Rearrangement> change;
    std::optional<TrainedGrid> grid;
    bool operator==(const Derivation&) const = default;
  };

  void find_sources();
  void derive(OpRef ref, std::multimap<TensorRef, TensorRef>& derived_from);

  Model model_;
  IdVector<SubgraphId, Graph> graphs_;
  std::map<TensorRef, Derivation> derivations_;
  bool has_quantizers_ = false;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<TensorRef, int>, ChannelSummary> summaries_;
};

}  // namespace ql
