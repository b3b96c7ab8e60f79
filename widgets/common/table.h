#pragma once

#include <QAbstractTableModel>
#include <QTreeView>
#include <functional>

namespace ql::ui {

/// Rows that are written only when they are looked at, so that a long list costs nothing.
class TableModel : public QAbstractTableModel {
  Q_OBJECT

 public:
  /// Asked for Qt::DisplayRole, and for any other role that it cares to answer. By default a
  /// cell's tooltip is its text.
  using Cells = std::function<QVariant(int row, int column, int role)>;

  TableModel(QStringList headers, QObject* parent);

  /// `cells` must own what it reads.
  void reset(int rows, Cells cells);

  int rowCount(const QModelIndex& parent = {}) const override;
  int columnCount(const QModelIndex& parent = {}) const override;
  QVariant data(const QModelIndex& index, int role) const override;
  QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

  /// The whole table. No cell can be taken for a formula by a spreadsheet.
  QString csv() const;

 private:
  QStringList headers_;
  int rows_ = 0;
  Cells cells_;
};

/// A list with columns, which says what to do next while it is empty.
class Table : public QTreeView {
  Q_OBJECT

 public:
  /// The last column takes the width that `widths`, in letters, leave.
  Table(QAbstractItemModel* model, const std::vector<int>& widths);

  void set_placeholder(const QString& text);
  /// Marks a row, or none for -1, without row_chosen().
  void mark_row(int row);

 Q_SIGNALS:
  /// By mouse or keys.
  void row_chosen(const QModelIndex& index);

 protected:
  void paintEvent(QPaintEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;

 private:
  QString placeholder_;
};

}  // namespace ql::ui
