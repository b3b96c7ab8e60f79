#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/recipe/recipe.h"

namespace ql {

/// Finds the rule that decides an op, the way AI Edge Quantizer does:
///  - Rules are grouped by regex, and groups apply in the order their regexes first appear.
///  - A "*" rule erases the earlier rules of its group; a rule for an op type that its group
///    already has takes that rule's place.
///  - Of the rules that match, the last whose scheme the op can take wins.
class RuleMatcher {
 public:
  struct Candidate {
    RuleId rule;
    /// Why the op cannot take the rule's scheme.
    std::optional<std::string> obstacle;
  };

  /// Throws Error for an invalid regex. `recipe` must outlive the matcher.
  RuleMatcher(const Recipe& recipe, Target target);
  ~RuleMatcher();

  /// Every rule that matches, in the order they apply. `op` may be kInputOp or kOutputOp.
  std::vector<Candidate> candidates(const Model& model, OpRef op) const;

  /// The last candidate without an obstacle, or none.
  static RuleId winner(const std::vector<Candidate>& candidates);

  /// The later rule that erased or replaced `rule`, or none.
  RuleId replaced_by(RuleId rule) const { return replaced_by_[rule]; }

 private:
  struct Group;

  const Recipe& recipe_;
  Target target_;
  std::vector<Group> groups_;
  IdVector<RuleId, RuleId> replaced_by_;
};

/// Why `regex` is not a regular expression; nothing if it is one.
std::optional<std::string> regex_problem(const std::string& regex);

/// A regex that matches `scope` and nothing else, for Python's engine as well as ours.
std::string exact_regex(const std::string& scope);

}  // namespace ql
