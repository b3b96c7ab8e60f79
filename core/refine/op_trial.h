#pragma once

#include <map>

#include "core/plan/plan.h"
#include "core/refine/output_trial.h"

namespace ql {

/// An op whose quantized form, given the float model's own operands, ruins its result or loses an
/// operand in it. Whether that matters at the outputs is another question.
struct Suspect {
  OpRef op;
  Reason evidence;
};

/// Watches a run of the float model, and tries each static op of `quantized` on what it sees.
class OpTrial : public PersistentObserver {
 public:
  /// `quantized` is `plan` applied to `model`. All must outlive the trial.
  OpTrial(const Model& model, const Plan& plan, const Model& quantized);

  void op(OpRef ref, std::span<const Value> operands, std::span<const Value> results) override;

  /// In the order of the graph.
  std::vector<Suspect> suspects() const;

 private:
  struct Tally {
    /// The op in the quantized model; none for an op that is not tried.
    OpId twin;
    Energy result;
    /// Each operand's values against the rounding noise of the result, for ops that add or join.
    std::vector<Energy> parts;
  };

  bool is_exempt(OpRef ref) const;

  const Model& model_;
  const Plan& plan_;
  Program program_;
  Interpreter interpreter_;
  IdVector<SubgraphId, IdVector<OpId, Tally>> tallies_;
};

}  // namespace ql
