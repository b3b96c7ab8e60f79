#pragma once

#include <vector>

#include "core/runtime/interpreter.h"

namespace ql {

/// Takes several samples through one subgraph together, a stretch of ops at a time. It holds only
/// the tensors that are still to be read, and constants only during a stretch. Between stretches,
/// the ops that have not run yet may be given other constants.
class BatchRun {
 public:
  /// `inputs` has the real values of the subgraph's inputs for each sample. `model` must outlive
  /// the run.
  BatchRun(const Model& model, SubgraphId subgraph, const std::vector<std::vector<Value>>& inputs);

  /// Runs the ops before `end`. One that cannot be run leaves its results without values.
  void run_until(OpId end, const Progress& progress);

  /// Runs the rest, and returns each sample's real outputs.
  std::vector<std::vector<Value>> finish(const Progress& progress);

  /// A tensor's real values by sample. Empty unless every sample has one.
  std::vector<Value> values(TensorId tensor) const;

 private:
  struct Sample {
    IdVector<TensorId, Value> values;
    State state;
  };

  void run_op(Interpreter& interpreter, OpId id, Sample& sample) const;

  const Model& model_;
  SubgraphId subgraph_;
  std::vector<Sample> samples_;
  OpId next_{0};
};

/// What one sample costs, by the shapes in the file.
struct RunCost {
  /// In multiply-adds; an element that is written counts as several.
  double work = 0;
  /// Of the float tensors that are alive at once.
  int64_t peak_bytes = 0;
};

RunCost run_cost(const Program& program, SubgraphId subgraph);

}  // namespace ql
