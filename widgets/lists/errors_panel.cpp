#include "widgets/lists/errors_panel.h"

#include <QBoxLayout>
#include <QHeaderView>
#include <QLabel>
#include <QSpinBox>
#include <QStackedWidget>

#include "core/data/outputs.h"
#include "core/layout/scopes.h"
#include "widgets/common/controls.h"
#include "widgets/common/sheet.h"
#include "widgets/common/table.h"
#include "widgets/common/theme.h"
#include "widgets/common/wording.h"
#include "widgets/plots/series_plot.h"

namespace ql::ui {
namespace {

enum ErrorColumn { kOpColumn, kOwnColumn, kTotalColumn };

constexpr int64_t kMostValuesPlotted = 4096;
/// Above this only float's own rounding is left, which would flatten the plot.
constexpr double kExactSnr = 110;

double snr_of(const Deviation& deviation) {
  const bool exact = deviation.count() == 0 || deviation.snr_db() > kExactSnr;
  return exact ? std::numeric_limits<double>::infinity() : deviation.snr_db();
}

/// The sample, after the steps that lead to its state.
Samples steps_up_to(const Samples& samples, int64_t index) {
  const auto piece =
      std::prev(std::ranges::upper_bound(samples.pieces(), index, {}, &Samples::Piece::start));
  std::vector<int64_t> steps;
  for (int64_t i = piece->source->is_sequence ? piece->start : index; i <= index; ++i)
    steps.push_back(i);
  return samples.subset(steps);
}

/// Of the last sample.
QList<double> output_values(const Model& model, const Samples& sample, int output,
                            Progress& progress) {
  const std::vector<Array> arrays = collect_outputs(model, sample, progress);
  if (output >= std::ssize(arrays)) return {};
  const int64_t each = element_count(arrays[output].shape) / sample.size();
  const Value value = arrays[output].read(
      each * (sample.size() - 1), {static_cast<int32_t>(std::min(each, kMostValuesPlotted))});
  if (value.type() == DataType::FLOAT32)
    return {value.as<float>().begin(), value.as<float>().end()};
  const std::vector<int64_t> integers = value.integers();
  return {integers.begin(), integers.end()};
}

}  // namespace

ErrorsPanel::ErrorsPanel()
    : Panel("Errors by layer"),
      cells_(new TableModel({"Op", "Own SNR", "Accumulated", "Name"}, this)),
      table_(new Table(cells_, {22, 11, 14})),
      layers_(new SeriesPlot("dB")),
      outputs_(new SeriesPlot),
      plots_(new QStackedWidget),
      views_(new ChoiceBox("Plot")),
      sample_(new QSpinBox),
      summary_(plain_label({}, true)),
      side_(new QWidget) {
  table_->setAccessibleName("Errors");
  table_->header()->setSectionsClickable(true);
  table_->header()->setSortIndicatorShown(true);
  table_->header()->setSortIndicator(kOwnColumn, Qt::AscendingOrder);
  plots_->addWidget(layers_);
  plots_->addWidget(outputs_);
  views_->setMaximumWidth(170);
  sample_->setPrefix("sample ");
  sample_->setAccessibleName("Sample");
  summary_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  auto* controls = new QHBoxLayout;
  controls->setSpacing(8);
  controls->addWidget(views_);
  controls->addWidget(sample_);
  controls->addWidget(summary_, 1);
  auto* column = new QVBoxLayout(side_);
  column->setContentsMargins(0, 4, 6, 2);
  column->setSpacing(0);
  column->addLayout(controls);
  column->addWidget(plots_, 1);
  auto* row = new QHBoxLayout(this);
  row->setContentsMargins({});
  row->addWidget(table_, 11);
  row->addWidget(side_, 9);

  connect(table_->header(), &QHeaderView::sortIndicatorChanged, this, &ErrorsPanel::sort_rows);
  connect(table_, &Table::row_chosen, this, [this](const QModelIndex& index) {
    Q_EMIT selection_requested(Selection::of(rows_[index.row()]->reference));
  });
  connect(sample_, &QSpinBox::valueChanged, this, &ErrorsPanel::plot_sample);
  connect(&running_, &Job::failed, summary_, &QLabel::setText);
  layers_->clicked = [this](double position) {
    const OpId op(std::llround(std::clamp(position, -1.0, 1e9)));
    if (subgraph().ops.contains(op))
      Q_EMIT selection_requested(Selection::of({selection().subgraph, op}));
  };
}

QString ErrorsPanel::csv() const { return cells_->csv(); }

void ErrorsPanel::refresh(Changes changes) {
  table_->set_placeholder(snapshot().samples ? "Quantize to measure each op's error on the data."
                                             : "Add data and quantize to measure each op's error.");
  const bool other = std::exchange(comparison_, snapshot().comparison) != comparison_;
  side_->setVisible(comparison_ != nullptr);
  if (other || changes.model) sort_rows();
  if (!comparison_) return running_.cancel();
  if (other || changes.theme)
    choose_view(output_ < std::ssize(comparison_->outputs) ? output_ : -1);
  if (output_ < 0) summary_->setText(snapshot().stale ? "before the last edit" : "lower is worse");
  if (other || changes.selection || changes.theme) plot_layers();
  mark_selection();
}

void ErrorsPanel::sort_rows() {
  rows_.clear();
  if (comparison_) {
    for (const OpComparison& op : comparison_->ops) rows_.push_back(&op);
  }
  const int column = table_->header()->sortIndicatorSection();
  std::ranges::stable_sort(rows_, {}, [&](const OpComparison* op) {
    if (column != kOwnColumn && column != kTotalColumn) return 0.0;
    return snr_of(column == kOwnColumn ? op->own : op->total);
  });
  if (table_->header()->sortIndicatorOrder() == Qt::DescendingOrder) std::ranges::reverse(rows_);
  cells_->reset(static_cast<int>(rows_.size()),
                [rows = rows_, owner = comparison_, model = snapshot().prepared](
                    int row, int column, int role) -> QVariant {
                  if (role != Qt::DisplayRole) return {};
                  const OpComparison& op = *rows[row];
                  const Subgraph& graph = model->model().subgraphs[op.reference.subgraph];
                  if (column == kOpColumn) return shown(op_label(graph, op.reference.op));
                  if (column > kTotalColumn)
                    return brief(layout::op_name(graph, op.reference.op), 200);
                  const Deviation& deviation = column == kOwnColumn ? op.own : op.total;
                  return deviation.count() == 0 ? "not measured" : decibels(snr_of(deviation));
                });
  mark_selection();
}

void ErrorsPanel::mark_selection() {
  const auto found = std::ranges::find_if(
      rows_, [&](const OpComparison* op) { return Selection::of(op->reference) == selection(); });
  table_->mark_row(found == rows_.end() ? -1 : static_cast<int>(found - rows_.begin()));
}

void ErrorsPanel::plot_layers() {
  SeriesPlot::Series total{"accumulated", category_colour(0)};
  SeriesPlot::Series own{"own", category_colour(5)};
  for (const OpComparison& op : comparison_->ops) {
    if (op.reference.subgraph != selection().subgraph) continue;
    total.positions << op.reference.op.value;
    total.values << snr_of(op.total);
    own.values << snr_of(op.own);
  }
  own.positions = total.positions;
  layers_->show_series({total, own});
  layers_->mark(selection().ops.size() == 1 ? selection().ops.front().value : -1);
}

void ErrorsPanel::choose_view(int output) {
  output_ = output;
  std::vector<Choice> choices = {{"SNR by op", [this] { choose_view(-1); }, output < 0}};
  for (int i = 0; i < std::ssize(comparison_->outputs); ++i) {
    choices.push_back({"Output " + shown(comparison_->outputs[i].name, 60),
                       [=, this] { choose_view(i); }, i == output});
  }
  views_->set_choices(std::move(choices));
  plots_->setCurrentIndex(output < 0 ? 0 : 1);
  sample_->setVisible(output >= 0);
  summary_->clear();
  if (output < 0) return running_.cancel();
  const QSignalBlocker quiet(sample_);
  sample_->setMaximum(static_cast<int>(comparison_->samples - 1));
  sample_->setValue(static_cast<int>(comparison_->outputs[output].worst_sample));
  plot_sample();
}

void ErrorsPanel::plot_sample() {
  const int64_t index = sample_->value();
  if (output_ < 0 || !snapshot().samples || !snapshot().outcome ||
      index >= snapshot().samples->size())
    return;
  summary_->setText(index == comparison_->outputs[output_].worst_sample ? "the worst" : "");
  running_.start(
      [state = snapshot(), index, output = output_](Progress& progress) {
        const Samples sample = steps_up_to(*state.samples, index);
        return std::pair(output_values(state.model(), sample, output, progress),
                         output_values(state.outcome->quantized.model, sample, output, progress));
      },
      [this](const std::pair<QList<double>, QList<double>>& values) {
        outputs_->show_series({{"original", category_colour(0), values.first},
                               {"quantized", category_colour(5), values.second}});
      });
}

}  // namespace ql::ui
