#include "core/recipe/matching.h"

#include <QRegularExpression>
#include <map>

#include "core/recipe/operations.h"
#include "core/recipe/support.h"
#include "core/support/error.h"

namespace ql {
namespace {

QRegularExpression compile(const std::string& regex) {
  return QRegularExpression(QString::fromStdString(regex),
                            QRegularExpression::UseUnicodePropertiesOption);
}

/// The scope that `regex` is exact_regex() of, if it is.
std::optional<std::string> exact_scope(const std::string& regex) {
  std::string scope;
  for (size_t i = 1; i + 1 < regex.size(); ++i) scope += regex[regex[i] == '\\' ? ++i : i];
  return exact_regex(scope) == regex ? std::optional(scope) : std::nullopt;
}

}  // namespace

/// Editing op by op makes a group per op, so those are compared as text, without the engine.
struct RuleMatcher::Group {
  std::optional<OpRef> op;
  std::optional<std::string> exact;
  std::optional<QRegularExpression> pattern;
  std::vector<RuleId> rules;
};

RuleMatcher::RuleMatcher(const Recipe& recipe, Target target)
    : recipe_(recipe), target_(target), replaced_by_(recipe.rules.size()) {
  std::map<std::pair<std::string, std::optional<OpRef>>, size_t> group_of;
  for (const RuleId id : recipe.rules.ids()) {
    const Rule& rule = recipe.rules[id];
    const auto [entry, is_new] = group_of.try_emplace({rule.regex, rule.op}, groups_.size());
    if (is_new) {
      Group& group = groups_.emplace_back(Group{rule.op, exact_scope(rule.regex)});
      if (!group.exact && rule.regex != ".*") {
        if (const auto problem = regex_problem(rule.regex)) fail("rule {}: {}", id.value, *problem);
        group.pattern = compile("(*LIMIT_MATCH=1000000)" + rule.regex);
      }
    }
    std::vector<RuleId>& rules = groups_[entry->second].rules;
    if (rule.operation == "*") {
      for (const RuleId erased : rules) replaced_by_[erased] = id;
      rules.clear();
    }
    const auto same = std::ranges::find(rules, rule.operation,
                                        [&](RuleId each) { return recipe.rules[each].operation; });
    if (same == rules.end()) {
      rules.push_back(id);
    } else {
      replaced_by_[std::exchange(*same, id)] = id;
    }
  }
}

RuleMatcher::~RuleMatcher() = default;

std::vector<RuleMatcher::Candidate> RuleMatcher::candidates(const Model& model, OpRef op) const {
  const Subgraph& graph = model.subgraphs[op.subgraph];
  const std::string operation = operation_name(graph, op.op);
  const std::string scope = op_scope(graph, op.op);
  QString subject;
  std::vector<Candidate> found;
  for (const Group& group : groups_) {
    if ((group.op && *group.op != op) || (group.exact && *group.exact != scope)) continue;
    if (group.pattern) {
      if (subject.isNull()) subject = QString::fromStdString(scope);
      const QRegularExpressionMatch match = group.pattern->match(subject);
      if (!match.isValid()) {
        fail("rule {}: its regex takes too many steps to match; the limit is a million",
             group.rules.front().value);
      }
      if (!match.hasMatch()) continue;
    }
    for (const RuleId id : group.rules) {
      const Rule& rule = recipe_.rules[id];
      if (rule.operation != "*" && rule.operation != operation) continue;
      found.push_back({id, why_unsupported(graph, op.op, rule.scheme, target_)});
    }
  }
  return found;
}

RuleId RuleMatcher::winner(const std::vector<Candidate>& candidates) {
  RuleId last;
  for (const Candidate& candidate : candidates) {
    if (!candidate.obstacle) last = candidate.rule;
  }
  return last;
}

std::optional<std::string> regex_problem(const std::string& regex) {
  const QRegularExpression pattern = compile(regex);
  if (pattern.isValid()) return std::nullopt;
  return fmt::format("the regex '{}' is invalid at character {}: {}", regex,
                     pattern.patternErrorOffset() + 1, pattern.errorString().toStdString());
}

std::string exact_regex(const std::string& scope) {
  std::string regex = "^";
  for (const char character : scope) {
    if (std::string_view("\\^$.|?*+()[]{}").find(character) != std::string_view::npos)
      regex += '\\';
    regex += character;
  }
  return regex + '$';
}

}  // namespace ql
