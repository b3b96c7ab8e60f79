#include "widgets/common/table.h"

#include <QHeaderView>
#include <QKeyEvent>
#include <QPainter>

#include "widgets/common/theme.h"
#include "widgets/common/wording.h"

namespace ql::ui {
namespace {

QString csv_field(QString text) {
  bool is_number = false;
  text.section(' ', 0, 0).toDouble(&is_number);
  is_number = is_number && (!text.contains(' ') || text.section(' ', 1) == "dB");
  if (!is_number && !text.trimmed().isEmpty() && QString("=+-@").contains(text.trimmed()[0])) {
    text.prepend('\'');
  }
  return '"' + text.replace('"', "\"\"") + '"';
}

}  // namespace

TableModel::TableModel(QStringList headers, QObject* parent)
    : QAbstractTableModel(parent), headers_(std::move(headers)) {}

void TableModel::reset(int rows, Cells cells) {
  beginResetModel();
  rows_ = rows;
  cells_ = std::move(cells);
  endResetModel();
}

int TableModel::rowCount(const QModelIndex& parent) const { return parent.isValid() ? 0 : rows_; }

int TableModel::columnCount(const QModelIndex& parent) const {
  return parent.isValid() ? 0 : static_cast<int>(headers_.size());
}

QVariant TableModel::data(const QModelIndex& index, int role) const {
  if (!index.isValid()) return {};
  QVariant value = cells_(index.row(), index.column(), role);
  if (role != Qt::ToolTipRole) return value;
  return plain_tooltip((value.isValid() ? value : index.data()).toString());
}

QVariant TableModel::headerData(int section, Qt::Orientation orientation, int role) const {
  if (orientation != Qt::Horizontal || role != Qt::DisplayRole) return {};
  return headers_.value(section);
}

QString TableModel::csv() const {
  QString text;
  for (int row = -1; row < rows_; ++row) {
    for (int column = 0; column < headers_.size(); ++column) {
      text += csv_field(row < 0 ? headers_[column] : index(row, column).data().toString());
      text += column + 1 < headers_.size() ? ',' : '\n';
    }
  }
  return text;
}

Table::Table(QAbstractItemModel* model, const std::vector<int>& widths) {
  setModel(model);
  setRootIsDecorated(false);
  setUniformRowHeights(true);
  setAllColumnsShowFocus(true);
  setEditTriggers(NoEditTriggers);
  setWordWrap(false);
  header()->setSectionsMovable(false);
  for (int column = 0; column < std::ssize(widths); ++column) {
    setColumnWidth(column, widths[column] * fontMetrics().horizontalAdvance('n'));
  }
  connect(this, &QTreeView::clicked, this, &Table::row_chosen);
}

void Table::set_placeholder(const QString& text) {
  placeholder_ = text;
  viewport()->update();
}

void Table::mark_row(int row) {
  if (row < 0) return clearSelection();
  if (currentIndex().row() != row || !selectionModel()->hasSelection()) {
    setCurrentIndex(model()->index(row, 0));
  }
}

void Table::paintEvent(QPaintEvent* event) {
  QTreeView::paintEvent(event);
  if (model()->rowCount() > 0) return;
  QPainter painter(viewport());
  painter.setPen(theme().faint_text);
  painter.drawText(viewport()->rect().adjusted(16, 0, -16, 0), Qt::AlignCenter | Qt::TextWordWrap,
                   placeholder_);
}

void Table::keyPressEvent(QKeyEvent* event) {
  const QModelIndex before = currentIndex();
  QTreeView::keyPressEvent(event);
  if (currentIndex().isValid() && (currentIndex() != before || event->key() == Qt::Key_Return)) {
    Q_EMIT row_chosen(currentIndex());
  }
}

}  // namespace ql::ui
