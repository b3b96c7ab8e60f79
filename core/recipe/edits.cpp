#include "core/recipe/edits.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "core/data/entry_points.h"
#include "core/recipe/matching.h"
#include "core/recipe/operations.h"

namespace ql {
namespace {

/// Added to a regex, it changes the text and not what it matches.
constexpr std::string_view kEmptyGroup = "()";

using Selector = std::tuple<std::string, std::string, std::optional<OpRef>>;

/// Whether a scope can stand in a regex and in JSON as it is.
bool is_plain_text(const std::string& scope) {
  return std::ranges::all_of(scope, [](char c) { return c >= ' ' && c <= '~'; });
}

/// For each op, a rule without a scheme that matches it alone.
std::vector<Rule> rules_selecting(const Model& model, const std::vector<OpRef>& ops) {
  std::map<std::pair<std::string, std::string>, int> namesakes;
  std::vector<std::pair<std::string, std::string>> keys;
  for (const OpRef op : ops) {
    const Subgraph& graph = model.subgraphs[op.subgraph];
    namesakes[keys.emplace_back(op_scope(graph, op.op), operation_name(graph, op.op))] = 0;
  }
  for (const Subgraph& graph : model.subgraphs) {
    for (int32_t i = kInputOp.value; i < std::ssize(graph.ops); ++i) {
      const auto found = namesakes.find({op_scope(graph, OpId(i)), operation_name(graph, OpId(i))});
      if (found != namesakes.end()) ++found->second;
    }
  }
  std::vector<Rule> rules;
  for (size_t i = 0; i < ops.size(); ++i) {
    const auto& [scope, operation] = keys[i];
    rules.push_back(namesakes[keys[i]] == 1 && is_plain_text(scope)
                        ? Rule{exact_regex(scope), operation}
                        : Rule{.operation = operation, .op = ops[i]});
  }
  return rules;
}

void remove_rules_like(Recipe& recipe, const std::vector<Rule>& rules) {
  std::set<Selector> selectors;
  for (const Rule& rule : rules) selectors.emplace(rule.regex, rule.operation, rule.op);
  std::erase_if(recipe.rules, [&](const Rule& rule) {
    std::string regex = rule.regex;
    while (regex.ends_with(kEmptyGroup)) regex.resize(regex.size() - kEmptyGroup.size());
    return selectors.contains({regex, rule.operation, rule.op});
  });
}

void carry_out(Recipe& recipe, const Model& model, const SetScheme& edit) {
  std::vector<Rule> rules = rules_selecting(model, edit.ops);
  remove_rules_like(recipe, rules);
  std::set<std::string> regexes;
  for (const Rule& rule : recipe.rules) regexes.insert(rule.regex);
  for (Rule& rule : rules) {
    // A regex that is already in use would put the rule in that earlier group, where a later group
    // could beat it.
    while (!rule.op && regexes.contains(rule.regex)) rule.regex += kEmptyGroup;
    rule.scheme = edit.scheme;
    recipe.rules.add(std::move(rule));
  }
}

void carry_out(Recipe& recipe, const Model& model, const ResetScheme& edit) {
  remove_rules_like(recipe, rules_selecting(model, edit.ops));
}

void carry_out(Recipe& recipe, const Model&, const RemoveRule& edit) {
  if (recipe.rules.contains(edit.rule)) recipe.rules.erase(recipe.rules.begin() + edit.rule.value);
}

void carry_out(Recipe& recipe, const Model& model, const SetPin& edit) {
  std::erase_if(recipe.pins, [&](const Pin& pin) {
    if (const auto* ref = std::get_if<TensorRef>(&pin.tensor)) return *ref == edit.tensor;
    return std::get<std::string>(pin.tensor) == model.tensor(edit.tensor).name;
  });
  if (edit.value) recipe.pins.push_back({edit.tensor, *edit.value});
}

void carry_out(Recipe& recipe, const Model&, const Overrule& edit) {
  std::set<OpRef> ops(recipe.overruled.begin(), recipe.overruled.end());
  for (const OpRef op : edit.ops) {
    if (edit.overruled) {
      ops.insert(op);
    } else {
      ops.erase(op);
    }
  }
  recipe.overruled.assign(ops.begin(), ops.end());
}

void carry_out(Recipe& recipe, const Model& model, const SetRoles& edit) {
  const std::vector<EntryPoint> entries = entry_points(model);
  for (const OutputRole& role : edit.roles) {
    std::erase_if(recipe.roles, [&](const OutputRole& old) {
      return old.output == role.output ||
             std::ranges::any_of(entries, [&](const EntryPoint& entry) {
               const auto position = port_by_name_or_position(entry.outputs, role.output);
               return position && position == port_by_name_or_position(entry.outputs, old.output);
             });
    });
    if (role.kind != RoleKind::kRaw) recipe.roles.push_back(role);
  }
}

std::string ops_label(const Model& model, const std::vector<OpRef>& ops) {
  if (ops.size() != 1) return fmt::format("{} ops", ops.size());
  return site_label(model.subgraphs[ops.front().subgraph], ops.front().op);
}

}  // namespace

Recipe edited(Recipe recipe, const Model& model, const RecipeEdit& edit) {
  std::visit([&](const auto& each) { carry_out(recipe, model, each); }, edit);
  return recipe;
}

std::string describe(const Model& model, const RecipeEdit& edit) {
  if (const auto* set = std::get_if<SetScheme>(&edit)) {
    const std::string ops = ops_label(model, set->ops);
    if (set->scheme.mode() == Mode::kFloat) return fmt::format("Keep {} float", ops);
    return fmt::format("Make {} {}", ops, describe(set->scheme));
  }
  if (const auto* reset = std::get_if<ResetScheme>(&edit)) {
    return fmt::format("Let {} follow the other rules", ops_label(model, reset->ops));
  }
  if (const auto* set = std::get_if<SetRoles>(&edit)) {
    std::vector<std::string> parts;
    parts.reserve(set->roles.size());
    for (const OutputRole& role : set->roles)
      parts.push_back(
          fmt::format("'{}' as {}", role.output, kRoleNames.at(static_cast<size_t>(role.kind))));
    return fmt::format("Treat {}", fmt::join(parts, " and "));
  }
  if (const auto* remove = std::get_if<RemoveRule>(&edit)) {
    return fmt::format("Remove rule {}", remove->rule.value);
  }
  if (const auto* overrule = std::get_if<Overrule>(&edit)) {
    return fmt::format("{} the guards for {}", overrule->overruled ? "Overrule" : "Heed",
                       ops_label(model, overrule->ops));
  }
  const auto& pin = std::get<SetPin>(edit);
  const std::string tensor = tensor_label(model.subgraphs[pin.tensor.subgraph], pin.tensor.tensor);
  if (!pin.value) return "Unpin " + tensor;
  if (const auto* range = std::get_if<Range>(&*pin.value)) {
    return fmt::format("Pin {} to [{:.4g}, {:.4g}]", tensor, range->min, range->max);
  }
  return fmt::format("Pin {} to scale {:.4g}", tensor,
                     std::get<ScaleAndZeroPoint>(*pin.value).scale);
}

}  // namespace ql
