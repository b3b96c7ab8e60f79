#pragma once

#include <memory>
#include <vector>

#include "core/plan/planner.h"
#include "core/recipe/matching.h"

namespace ql::ui {

/// A plan with what the panels derive from it. It is worked out in the job that plans, so that
/// showing it takes no pass over the model.
class Assessment {
 public:
  /// An entry of the model-wide list.
  struct Conversion {
    enum Kind { kRequantize, kCopy, kFloatIsland, kQuantize, kDequantize };
    Kind kind;
    /// The tensor that a step works on, or none for an island.
    TensorRef tensor;
    /// The consumers that a step serves, or the ops of an island.
    std::vector<OpId> ops;
    /// Points into `plan`.
    const Reason* reason;
  };

  struct RuleUse {
    /// Counted only if some rule decides nothing, since it takes a second round of matching.
    int matches = 0;
    int wins = 0;
  };

  /// `previous` is the assessment on show, if any, for telling what has changed.
  Assessment(const PreparedModel& model, Settings chosen, Plan made, const Assessment* previous);
  Assessment(const Assessment&) = delete;
  Assessment& operator=(const Assessment&) = delete;

  const Settings settings;
  const RuleMatcher matcher;
  const Plan plan;
  const PlanSummary summary;
  IdVector<RuleId, RuleUse> rule_uses;
  std::vector<Conversion> conversions;
  /// Ops that a guard gave another scheme.
  std::vector<OpRef> repaired;
  /// Ops whose scheme, or the steps before them, an edit has just changed.
  IdVector<SubgraphId, std::vector<OpId>> changed;

 private:
  void count_rule_uses(const Model& model);
  void list_steps(SubgraphId id);
  void list_float_islands(const PreparedModel& model, SubgraphId id);
  void find_changes(const Plan& before);
};

/// "requantize", "copy", "dequantize"; empty for an instruction that adds nothing to the graph.
std::string_view step_name(const Instruction& instruction);

}  // namespace ql::ui
