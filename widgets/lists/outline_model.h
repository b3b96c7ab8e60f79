#pragma once

#include <QAbstractItemModel>

#include "core/layout/scopes.h"
#include "core/plan/prepared_model.h"

namespace ql::ui {

/// A subgraph's scopes and ops as a tree, in execution order.
class OutlineModel : public QAbstractItemModel {
  Q_OBJECT

 public:
  /// The tree itself, which a job builds.
  struct Outline {
    /// A scope or an op.
    struct Entry {
      OpId first_op;
      layout::ScopeId scope;
      auto operator<=>(const Entry&) const = default;
    };

    Outline(std::shared_ptr<const PreparedModel> prepared, SubgraphId id);

    std::shared_ptr<const PreparedModel> model;
    SubgraphId subgraph;
    layout::Scopes scopes;
    IdVector<layout::ScopeId, std::vector<Entry>> entries;
  };

  using QAbstractItemModel::QAbstractItemModel;

  /// Null empties it.
  void show(std::shared_ptr<const Outline> outline);
  const Outline* outline() const { return outline_.get(); }
  std::vector<OpId> ops_at(const QModelIndex& index) const;
  QModelIndex index_of(OpId op) const;

  QModelIndex index(int row, int column, const QModelIndex& parent = {}) const override;
  QModelIndex parent(const QModelIndex& child) const override;
  int rowCount(const QModelIndex& parent = {}) const override;
  int columnCount(const QModelIndex& = {}) const override { return 1; }
  QVariant data(const QModelIndex& index, int role) const override;

 private:
  /// An index's internal id is the scope that holds it.
  Outline::Entry entry(const QModelIndex& index) const;
  QModelIndex index_in(layout::ScopeId holder, Outline::Entry entry) const;

  std::shared_ptr<const Outline> outline_;
};

}  // namespace ql::ui
