#pragma once

#include "core/model/model.h"

namespace ql {

/// The memory that a run needs besides constants, by the shapes in the file, as LiteRT Micro lays
/// it out for its reference kernels.
struct ActivationMemory {
  /// Of the arena that activations and kernels' scratch space share.
  int64_t arena_bytes = 0;
  /// Of variable tensors, which last from run to run.
  int64_t state_bytes = 0;
  /// The op during which the arena holds the most; none for a model without ops.
  OpRef op;
  /// What it holds then, the largest first.
  std::vector<TensorRef> tensors;

  int64_t bytes() const { return arena_bytes + state_bytes; }
};

/// It reads no weights.
ActivationMemory activation_memory(const Model& model);

/// For each op, how many values the activations have that exist while it runs.
IdVector<SubgraphId, IdVector<OpId, int64_t>> live_elements(const Model& model);

/// The op of the opened file behind `op` of a model that was made from it: that op itself or, for
/// a conversion that was inserted, one that it feeds or follows. None if there is no such op.
OpRef opened_op(const Model& model, OpRef op);

}  // namespace ql
