#pragma once

#include <QAbstractTableModel>

#include "widgets/common/snapshot.h"

namespace ql::ui {

/// The recipe's rules, then its pins, as rows. Editing a cell only asks for a new recipe.
class RulesModel : public QAbstractTableModel {
  Q_OBJECT

 public:
  enum Column { kNumber, kRegex, kOperation, kScheme, kUse, kColumns };

  using QAbstractTableModel::QAbstractTableModel;

  /// Returns whether the settings are other ones than before.
  bool show(const Snapshot& snapshot);
  const Recipe& recipe() const { return snapshot_.settings->recipe; }
  /// None for the row of a pin.
  RuleId rule_at(int row) const;

  int rowCount(const QModelIndex& parent = {}) const override;
  int columnCount(const QModelIndex& parent = {}) const override;
  QVariant data(const QModelIndex& index, int role) const override;
  QVariant headerData(int section, Qt::Orientation orientation, int role) const override;
  Qt::ItemFlags flags(const QModelIndex& index) const override;

 private:
  QString rule_text(RuleId id, int column) const;
  QString pin_text(const Pin& pin, int column) const;
  /// Why a rule decides nothing; empty if it decides something, or that is not yet known.
  QString fault_of(RuleId id) const;
  bool counted() const;

  Snapshot snapshot_;
};

}  // namespace ql::ui
