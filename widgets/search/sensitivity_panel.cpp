#include "widgets/search/sensitivity_panel.h"

#include <QBoxLayout>
#include <QHeaderView>
#include <QLabel>
#include <QPushButton>

#include "core/layout/scopes.h"
#include "core/support/text.h"
#include "widgets/common/controls.h"
#include "widgets/common/sheet.h"
#include "widgets/common/table.h"
#include "widgets/common/wording.h"

namespace ql::ui {
namespace {

enum SensitivityColumn { kLabel, kNarrow, kNarrow16, kUsual, kUsual16, kOpName };

/// Of two with the same widths it is the later, which has the recipe's granularity.
const SensitivityTable::Option* option_in(const SensitivityTable::Row& row, int column) {
  const SensitivityTable::Option* found = nullptr;
  for (const SensitivityTable::Option& option : row.options) {
    const Scheme& scheme = option.scheme;
    const bool narrow = scheme.weights && scheme.weights->bits < 8;
    const bool wide = scheme.activations && scheme.activations->bits == 16;
    if (scheme.mode() != Mode::kFloat && (narrow ? kNarrow : kUsual) + (wide ? 1 : 0) == column)
      found = &option;
  }
  return found;
}

QVariant sensitivity_cell(const Snapshot& state, const SensitivityTable::Row& row, int column,
                          int role) {
  const Subgraph& graph = state.model().subgraphs[row.op.subgraph];
  if (role == Qt::DisplayRole && column == kLabel) return shown(op_label(graph, row.op.op));
  if (role == Qt::DisplayRole && column == kOpName)
    return brief(layout::op_name(graph, row.op.op), 200);
  const SensitivityTable::Option* option = option_in(row, column);
  if (option == nullptr) return {};
  const bool in_use =
      state.assessment &&
      Sensitivity::option_for(row, state.assessment->plan.op(row.op).scheme) == option;
  if (role == Qt::DisplayRole) return decibels(option->snr_db()) + (in_use ? " ✓" : "");
  if (role == Qt::ToolTipRole) {
    return shown(describe(option->scheme) + ", " + format_bytes(option->bytes)) +
           (in_use ? "; in use" : "; double-click to use it");
  }
  QFont font;
  font.setBold(true);
  return role == Qt::FontRole && in_use ? font : QVariant();
}

}  // namespace

SensitivityPanel::SensitivityPanel()
    : Panel("Sensitivity"),
      cells_(new TableModel({"Op", "4-bit", "4-bit, a16", "8-bit", "8-bit, a16", "Name"}, this)),
      table_(new Table(cells_, {22, 12, 12, 12, 12})),
      note_(plain_label({}, true)),
      start_(push_button(
          "Measure", [this] { running_ ? Q_EMIT stop_requested() : Q_EMIT measure_requested(); })) {
  table_->setAccessibleName("Costs");
  table_->header()->setSectionsClickable(true);
  table_->header()->setSortIndicatorShown(true);
  table_->header()->setSortIndicator(kUsual, Qt::AscendingOrder);
  note_->setWordWrap(true);
  note_->setAlignment(Qt::AlignTop);
  note_->setFixedWidth(22 * fontMetrics().horizontalAdvance('n'));
  note_->setSizePolicy(QSizePolicy::Fixed, QSizePolicy::Ignored);
  auto* side = new QVBoxLayout;
  side->setContentsMargins(4, 8, 10, 4);
  side->addWidget(start_);
  side->addWidget(note_, 1);
  auto* row = new QHBoxLayout(this);
  row->setContentsMargins({});
  row->addWidget(table_, 1);
  row->addLayout(side);

  connect(table_->header(), &QHeaderView::sortIndicatorChanged, this, &SensitivityPanel::sort_rows);
  connect(table_, &Table::row_chosen, this, [this](const QModelIndex& index) {
    Q_EMIT selection_requested(Selection::of(rows_[index.row()]->op));
  });
  connect(table_, &Table::doubleClicked, this, [this](const QModelIndex& index) {
    const SensitivityTable::Row& chosen = *rows_[index.row()];
    if (const auto* option = option_in(chosen, index.column()))
      Q_EMIT edit_requested(SetScheme{{chosen.op}, option->scheme});
  });
}

void SensitivityPanel::set_running(bool running) {
  if (std::exchange(running_, running) != running) update_button();
}

void SensitivityPanel::update_button() {
  start_->setText(running_ ? "Stop" : "Measure");
  start_->setAccessibleName(start_->text());
  start_->setEnabled(running_ || snapshot().samples);
}

void SensitivityPanel::refresh(Changes changes) {
  update_button();
  table_->set_placeholder(!snapshot().samples ? "Add data to see what each op costs at the outputs."
                          : snapshot().sensitivity
                              ? "The recipe quantizes no op that the samples run."
                              : "Measure to see what each op costs at the outputs.");
  const bool other = std::exchange(measured_, snapshot().sensitivity) != measured_;
  const bool edited = measured_ && measured_->settings != *snapshot().settings;
  note_->setText(QString("The outputs' SNR with one op quantized; lower is worse.") +
                 (edited ? " Measured before the last edit." : ""));
  other || changes.plan ? sort_rows() : mark_selection();
}

void SensitivityPanel::sort_rows() {
  rows_.clear();
  if (measured_) {
    for (const SensitivityTable::Row& row : measured_->table.rows) rows_.push_back(&row);
  }
  const int column = table_->header()->sortIndicatorSection();
  std::ranges::stable_sort(rows_, {}, [&](const SensitivityTable::Row* row) {
    const SensitivityTable::Option* option = option_in(*row, column);
    return option != nullptr ? option->snr_db() : HUGE_VAL;
  });
  if (table_->header()->sortIndicatorOrder() == Qt::DescendingOrder) std::ranges::reverse(rows_);
  cells_->reset(static_cast<int>(rows_.size()),
                [rows = rows_, owner = measured_, state = snapshot()](int row, int at, int role) {
                  return sensitivity_cell(state, *rows[row], at, role);
                });
  mark_selection();
}

void SensitivityPanel::mark_selection() {
  const auto found = std::ranges::find_if(rows_, [&](const SensitivityTable::Row* row) {
    return Selection::of(row->op) == selection();
  });
  table_->mark_row(found == rows_.end() ? -1 : static_cast<int>(found - rows_.begin()));
}

}  // namespace ql::ui
