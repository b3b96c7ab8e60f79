#pragma once

#include <map>
#include <string>

#include "core/calibration/statistics.h"
#include "core/plan/planner.h"

namespace ql::test {

/// Static int8 for every op, then `more` rules, with float inputs and outputs.
Settings int8_settings(std::vector<Rule> more = {});

/// A model of one subgraph with its plan, queried by tensor name.
class Planned {
 public:
  /// Activations that `ranges` does not name span [-1, 1].
  Planned(Model model, Settings settings, const std::map<std::string, Range>& ranges = {});

  const Model& model() const { return prepared_.model(); }
  const Plan& plan() const { return plan_; }
  TensorRef ref(const std::string& name) const;
  const TensorPlan& tensor(const std::string& name) const { return plan_.tensor(ref(name)); }
  /// The op that writes the tensor.
  const OpPlan& op(const std::string& name) const;

  /// "QUANTIZE_TENSOR 1.0 2.1; ADD_QUANTIZE 2.1", each consumer as op.operand, with "out" as the
  /// op of a graph output.
  std::string steps(const std::string& name) const;
  std::string eliminated(const std::string& name) const;
  /// The reason of the tensor's last instruction of that kind.
  const Reason& reason(const std::string& name, Transformation transformation) const;
  std::string text(const Reason& reason) const { return reason.text(model()); }

  /// Edits the recipe and plans again.
  void edit(const RecipeEdit& change);
  Model applied() const;

 private:
  PreparedModel prepared_;
  Settings settings_;
  Statistics statistics_;
  Plan plan_;
};

}  // namespace ql::test
