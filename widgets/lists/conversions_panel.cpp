#include "widgets/lists/conversions_panel.h"

#include <QBoxLayout>

#include "core/recipe/operations.h"
#include "core/support/text.h"
#include "widgets/common/table.h"
#include "widgets/common/theme.h"
#include "widgets/common/wording.h"

namespace ql::ui {
namespace {

using Conversion = Assessment::Conversion;

QString cost_text(const Cost& cost) {
  if (cost.bits >= 0.05F) return QString::number(cost.bits, 'f', 1) + " bits";
  if (cost.file_bytes > 0) return shown(format_bytes(cost.file_bytes)) + " in the file";
  return cost.memory_bytes > 0 ? shown(format_bytes(cost.memory_bytes)) + " of memory" : "";
}

QString conversion_cell(const Model& model, const Conversion& entry, int column) {
  constexpr std::array kKinds = {"Requantize", "Copy", "Float island", "Quantize", "Dequantize"};
  const Subgraph& graph = model.subgraphs[entry.tensor.subgraph];
  if (column == 0) return kKinds[entry.kind];
  if (column == 3) return cost_text(entry.reason->cost);
  if (column == 1) {
    return entry.tensor.tensor.valid() ? tensor_title(graph, entry.tensor.tensor)
                                       : shown(count_of(std::ssize(entry.ops), "op"));
  }
  if (entry.ops.empty()) return {};
  const QString first = shown(site_label(graph, entry.ops.front()));
  return entry.ops.size() == 1 ? first : first + QString(" and %1 more").arg(entry.ops.size() - 1);
}

Selection selection_for(const Conversion& entry) {
  if (entry.tensor.tensor.valid()) return Selection::of(entry.tensor);
  return {entry.tensor.subgraph, entry.ops};
}

}  // namespace

ConversionsPanel::ConversionsPanel()
    : Panel("Conversions"),
      rows_(new TableModel({"Step", "Of", "For", "Cost"}, this)),
      table_(new Table(rows_, {15, 30, 28})) {
  table_->setAccessibleName("Conversions");
  table_->setTextElideMode(Qt::ElideMiddle);
  auto* column = new QVBoxLayout(this);
  column->setContentsMargins({});
  column->addWidget(table_);
  connect(table_, &Table::row_chosen, this, [this](const QModelIndex& index) {
    Q_EMIT selection_requested(selection_for(snapshot().assessment->conversions[index.row()]));
  });
}

QString ConversionsPanel::caption() const {
  return with_count(snapshot().assessment ? snapshot().assessment->conversions.size() : 0);
}

void ConversionsPanel::refresh(Changes changes) {
  const auto assessment = snapshot().assessment;
  const int count = assessment ? static_cast<int>(assessment->conversions.size()) : 0;
  if (changes.plan) {
    table_->set_placeholder(assessment ? "This plan needs no requantize, copy or conversion."
                                       : snapshot().missing_plan());
    rows_->reset(count, [assessment, model = snapshot().prepared](int row, int column, int role) {
      const Conversion& entry = assessment->conversions[row];
      if (role == Qt::DisplayRole) return QVariant(conversion_cell(model->model(), entry, column));
      if (role == Qt::ToolTipRole) return QVariant(shown(entry.reason->text(model->model())));
      const bool costly = entry.kind <= Conversion::kFloatIsland;
      return role == Qt::ForegroundRole && column == 0 && costly ? theme().warning : QVariant();
    });
  }
  const auto selected = [&](int row) {
    const Conversion& entry = assessment->conversions[row];
    return entry.tensor == selection().tensor_ref() && selection_for(entry) == selection();
  };
  int row = table_->currentIndex().row();
  if (row < 0 || !selected(row)) {
    for (row = 0; row < count && !selected(row);) ++row;
  }
  table_->mark_row(row < count ? row : -1);
}

}  // namespace ql::ui
