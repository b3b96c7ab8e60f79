#include "widgets/lists/outline_model.h"

#include "core/support/text.h"
#include "widgets/common/theme.h"
#include "widgets/common/wording.h"

namespace ql::ui {

using layout::ScopeId;
using layout::Scopes;

OutlineModel::Outline::Outline(std::shared_ptr<const PreparedModel> prepared, SubgraphId id)
    : model(std::move(prepared)), subgraph(id), scopes(model->model(), id), entries(scopes.size()) {
  for (const ScopeId scope : scopes.ids()) {
    for (const ScopeId child : scopes[scope].children) {
      entries[scope].push_back({scopes[child].first_op, child});
    }
    for (const OpId op : scopes[scope].ops) entries[scope].push_back({op});
    std::ranges::sort(entries[scope]);
  }
}

void OutlineModel::show(std::shared_ptr<const Outline> outline) {
  beginResetModel();
  outline_ = std::move(outline);
  endResetModel();
}

OutlineModel::Outline::Entry OutlineModel::entry(const QModelIndex& index) const {
  if (!index.isValid()) return {OpId(), Scopes::kRoot};
  return outline_->entries[ScopeId(static_cast<int64_t>(index.internalId()))][index.row()];
}

QModelIndex OutlineModel::index_in(ScopeId holder, Outline::Entry entry) const {
  const auto& entries = outline_->entries[holder];
  const auto row = std::ranges::lower_bound(entries, entry) - entries.begin();
  return createIndex(static_cast<int>(row), 0, static_cast<quintptr>(holder.value));
}

std::vector<OpId> OutlineModel::ops_at(const QModelIndex& index) const {
  const Outline::Entry found = entry(index);
  return found.scope.valid() ? outline_->scopes.all_ops(found.scope) : std::vector{found.first_op};
}

QModelIndex OutlineModel::index_of(OpId op) const {
  return index_in(outline_->scopes.of(op), {op});
}

QModelIndex OutlineModel::index(int row, int column, const QModelIndex& parent) const {
  if (!hasIndex(row, column, parent)) return {};
  return createIndex(row, column, static_cast<quintptr>(entry(parent).scope.value));
}

QModelIndex OutlineModel::parent(const QModelIndex& child) const {
  const ScopeId holder(static_cast<int64_t>(child.internalId()));
  if (!child.isValid() || holder == Scopes::kRoot) return {};
  return index_in(outline_->scopes[holder].parent, {outline_->scopes[holder].first_op, holder});
}

int OutlineModel::rowCount(const QModelIndex& parent) const {
  const ScopeId scope = outline_ ? entry(parent).scope : ScopeId();
  return scope.valid() ? static_cast<int>(outline_->entries[scope].size()) : 0;
}

QVariant OutlineModel::data(const QModelIndex& index, int role) const {
  if (!index.isValid()) return {};
  const auto [op, scope] = entry(index);
  if (role == Qt::DecorationRole) return icon(scope.valid() ? "scope" : "op", theme().faint_text);
  if (role != Qt::DisplayRole && role != Qt::ToolTipRole) return {};
  const Scopes& scopes = outline_->scopes;
  const Subgraph& graph = outline_->model->model().subgraphs[outline_->subgraph];
  const std::string_view name = scope.valid() ? scopes[scope].path : layout::op_name(graph, op);
  const std::string about = scope.valid() ? count_of(scopes[scope].op_count, "op") + ", " +
                                                format_bytes(scopes[scope].constant_bytes)
                                          : op_label(graph, op);
  if (role == Qt::ToolTipRole) return plain_tooltip(shown(name) + '\n' + shown(about));
  const std::string_view own =
      scopes.within(ScopeId(static_cast<int64_t>(index.internalId())), name);
  return brief(own.empty() ? about : own);
}

}  // namespace ql::ui
