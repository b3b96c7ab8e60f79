#pragma once

#include <string>
#include <variant>
#include <vector>

#include "core/recipe/recipe.h"

// Changes to a recipe as values: what a click in the window does, and what a reason offers as a
// fix.

namespace ql {

/// Gives ops a scheme by adding an ordinary rule for each, in place of an earlier such edit.
/// The rule selects by name where names are enough, so that AI Edge Quantizer can read it.
struct SetScheme {
  std::vector<OpRef> ops;
  Scheme scheme;
};

/// Removes the rules that SetScheme added for these ops.
struct ResetScheme {
  std::vector<OpRef> ops;
};

struct RemoveRule {
  RuleId rule;
};

/// Without a value, removes the tensor's pin.
struct SetPin {
  TensorRef tensor;
  std::optional<Pin::Value> value;
};

struct Overrule {
  std::vector<OpRef> ops;
  bool overruled = true;
};

/// Replaces the roles of these outputs.
struct SetRoles {
  std::vector<OutputRole> roles;
};

using RecipeEdit = std::variant<SetScheme, ResetScheme, SetRoles, RemoveRule, SetPin, Overrule>;

Recipe edited(Recipe recipe, const Model& model, const RecipeEdit& edit);

/// An imperative for a button or an undo entry: "Keep CONV_2D #3 float".
std::string describe(const Model& model, const RecipeEdit& edit);

}  // namespace ql
