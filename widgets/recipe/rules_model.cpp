#include "widgets/recipe/rules_model.h"

#include "core/recipe/operations.h"
#include "core/support/text.h"
#include "widgets/common/theme.h"
#include "widgets/common/wording.h"

namespace ql::ui {

bool RulesModel::show(const Snapshot& snapshot) {
  // New counts for the same recipe must not close an open editor.
  if (snapshot.settings == snapshot_.settings) {
    snapshot_ = snapshot;
    if (rowCount() > 0) Q_EMIT dataChanged(index(0, kUse), index(rowCount() - 1, kUse));
    return false;
  }
  beginResetModel();
  snapshot_ = snapshot;
  endResetModel();
  return true;
}

RuleId RulesModel::rule_at(int row) const {
  return recipe().rules.contains(RuleId(row)) ? RuleId(row) : RuleId();
}

int RulesModel::rowCount(const QModelIndex& parent) const {
  if (parent.isValid() || !snapshot_.settings) return 0;
  return static_cast<int>(recipe().rules.size() + recipe().pins.size());
}

int RulesModel::columnCount(const QModelIndex& parent) const {
  return parent.isValid() ? 0 : kColumns;
}

bool RulesModel::counted() const {
  return snapshot_.assessment && snapshot_.assessment->settings.recipe.rules == recipe().rules;
}

QString RulesModel::fault_of(RuleId id) const {
  if (!counted()) return {};
  const Assessment& assessment = *snapshot_.assessment;
  const RuleId later = assessment.matcher.replaced_by(id);
  if (later.valid()) return QString("replaced by rule %1").arg(later.value);
  const Assessment::RuleUse use = assessment.rule_uses[id];
  if (use.wins > 0) return {};
  return use.matches == 0 ? "matches nothing"
                          : QString("matches %1, decides none").arg(use.matches);
}

QString RulesModel::rule_text(RuleId id, int column) const {
  const Rule& rule = recipe().rules[id];
  const auto& subgraphs = snapshot_.model().subgraphs;
  switch (column) {
    case kNumber: return QString::number(id.value);
    case kRegex:
      if (rule.op && subgraphs.contains(rule.op->subgraph) &&
          rule.op->op.value < std::ssize(subgraphs[rule.op->subgraph].ops)) {
        return "only " + shown(site_label(subgraphs[rule.op->subgraph], rule.op->op));
      }
      return shown(rule.regex);
    case kOperation: return rule.operation == "*" ? "any" : shown(rule.operation);
    case kScheme: return shown(describe(rule.scheme));
    default: break;
  }
  if (!counted() || !fault_of(id).isEmpty()) return fault_of(id);
  return "decides " + shown(count_of(snapshot_.assessment->rule_uses[id].wins, "op"));
}

QString RulesModel::pin_text(const Pin& pin, int column) const {
  if (column == kNumber) return "pin";
  if (column == kRegex) {
    const auto* ref = std::get_if<TensorRef>(&pin.tensor);
    if (ref == nullptr) return shown(std::get<std::string>(pin.tensor));
    const auto& subgraphs = snapshot_.model().subgraphs;
    const bool exists =
        subgraphs.contains(ref->subgraph) && subgraphs[ref->subgraph].tensors.contains(ref->tensor);
    return exists ? tensor_title(subgraphs[ref->subgraph], ref->tensor) : "a missing tensor";
  }
  if (column != kScheme) return {};
  if (const auto* range = std::get_if<Range>(&pin.value)) {
    return number(range->min) + " to " + number(range->max);
  }
  return "scale " + number(std::get<ScaleAndZeroPoint>(pin.value).scale);
}

QVariant RulesModel::data(const QModelIndex& index, int role) const {
  if (!index.isValid()) return {};
  const RuleId rule = rule_at(index.row());
  if (role == Qt::DisplayRole) {
    if (rule.valid()) return rule_text(rule, index.column());
    return pin_text(recipe().pins[index.row() - recipe().rules.size()], index.column());
  }
  if (role == Qt::ToolTipRole) return plain_tooltip(index.data().toString());
  if (role == Qt::ForegroundRole && index.column() == kNumber) return theme().faint_text;
  if (role == Qt::DecorationRole && index.column() == kUse && rule.valid() &&
      !fault_of(rule).isEmpty()) {
    return icon("warning", theme().warning);
  }
  return {};
}

QVariant RulesModel::headerData(int section, Qt::Orientation orientation, int role) const {
  if (orientation != Qt::Horizontal || role != Qt::DisplayRole) return {};
  return QStringList{"#", "Regex", "Op type", "Scheme", "Use"}.value(section);
}

Qt::ItemFlags RulesModel::flags(const QModelIndex& index) const {
  const Qt::ItemFlags plain = QAbstractTableModel::flags(index);
  if (!index.isValid() || !rule_at(index.row()).valid()) return plain;
  const bool by_identity = recipe().rules[RuleId(index.row())].op.has_value();
  const bool selector = index.column() == kRegex || index.column() == kOperation;
  return index.column() == kScheme || (selector && !by_identity) ? plain | Qt::ItemIsEditable
                                                                 : plain;
}

}  // namespace ql::ui
