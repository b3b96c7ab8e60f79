#include "widgets/outputs/outputs_panel.h"

#include <QBoxLayout>
#include <QLabel>

#include "widgets/common/sheet.h"
#include "widgets/common/theme.h"
#include "widgets/common/wording.h"
#include "widgets/outputs/role_choices.h"
#include "widgets/plots/series_plot.h"

namespace ql::ui {
namespace {

constexpr size_t kMostOutputsShown = 64;
constexpr size_t kMostOutputsPlotted = 4;
constexpr int64_t kPlottedPeriods = 120;

QString counts_text(Detections::Counts counts) {
  return QString("%1 in float, %2 missed, %3 extra")
      .arg(counts.expected)
      .arg(counts.missed)
      .arg(counts.extra);
}

}  // namespace

OutputsPanel::OutputsPanel()
    : Panel("Outputs"),
      sheet_(new Sheet),
      plot_(new SeriesPlot("dB")),
      axis_(plain_label({}, true)),
      side_(new QWidget) {
  connect(sheet_, &Sheet::link_followed, this, &Panel::link_followed);
  axis_->setAlignment(Qt::AlignCenter);
  auto* column = new QVBoxLayout(side_);
  column->setContentsMargins(0, 4, 6, 4);
  column->setSpacing(0);
  column->addWidget(plot_, 1);
  column->addWidget(axis_);
  auto* row = new QHBoxLayout(this);
  row->setContentsMargins({});
  row->addWidget(sheet_, 3);
  row->addWidget(side_, 2);
}

void OutputsPanel::refresh(Changes changes) {
  const bool turned = std::exchange(shown_, selection().subgraph) != shown_;
  if (!changes.snapshot && !changes.theme && !turned) return;
  sheet_->begin(!changes.model && !turned);
  add_outputs();
  sheet_->finish();
  plot();
}

void OutputsPanel::add_outputs() {
  const std::vector<EntryPoint> entries = entry_points(model());
  const auto entry = std::ranges::find(entries, shown_, &EntryPoint::subgraph);
  if (entry == entries.end()) return sheet_->hint("Only the outputs of a signature have roles.");
  const RoleChoices choices(snapshot(), *entry, data_,
                            std::bind_front(&Panel::edit_requested, this),
                            std::bind_front(&OutputsPanel::data_requested, this));
  for (const Choice& suggestion : choices.suggestions())
    sheet_->button("Suggested: " + suggestion.text, suggestion.take);
  const std::shared_ptr<const Comparison>& comparison = snapshot().comparison;
  for (size_t i = 0; i < std::min(entry->outputs.size(), kMostOutputsShown); ++i) {
    const TensorRef ref = {shown_, subgraph().outputs[i]};
    const QString name = brief(entry->outputs[i].name, 32);
    auto* line = new QWidget;
    auto* row = new QHBoxLayout(line);
    row->setContentsMargins({});
    QLabel* title = plain_label(name + "  " + shape_text(model().tensor(ref)));
    title->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    row->addWidget(title, 1);
    for (const auto& [label, own] :
         {std::pair("Role of ", choices.kinds(i)), std::pair("Detail of ", choices.details(i)),
          std::pair("Feed of ", choices.feeds(i))}) {
      if (!own.empty()) row->addWidget(new ChoiceBox(label + name, own));
    }
    sheet_->add(line);
    if (!comparison) continue;
    const auto measured = std::ranges::find(comparison->outputs, ref, &OutputComparison::reference);
    if (measured != comparison->outputs.end()) sheet_->hint(figures_of(*measured));
  }
  if (entry->outputs.size() > kMostOutputsShown)
    sheet_->hint(QString("and %1 more").arg(entry->outputs.size() - kMostOutputsShown));
  if (!comparison) {
    sheet_->hint(snapshot().samples
                     ? "Quantize to measure each output through its role."
                     : "Add data and quantize to measure each output through its role.");
  } else if (snapshot().stale) {
    sheet_->hint("These figures are from before the last edit.");
  }
}

QString OutputsPanel::figures_of(const OutputComparison& output) const {
  if (!output.counts) return "The model is not judged by it.";
  const auto name_of = [&](int64_t sample) {
    return escaped(std::filesystem::path(snapshot().samples->name(sample)).filename().string());
  };
  QString text =
      QString("SNR %1, median %2, worst %3 on %4.")
          .arg(decibels(output.deviation.snr_db()), decibels(output.median_snr_db()),
               decibels(std::ranges::min(output.sample_snr_db)), name_of(output.worst_sample));
  if (output.dominant_sample >= 0) {
    text += QString(" %1 makes up %2% of the first figure.")
                .arg(name_of(output.dominant_sample),
                     QString::number(std::lround(100 * output.dominant_share)));
  }
  if (output.detections) {
    text += "<br>Detections: " + counts_text(output.detections->values) +
            ". Samples with any: " + counts_text(output.detections->samples) + '.';
  }
  return text;
}

void OutputsPanel::plot() {
  std::vector<SeriesPlot::Series> all;
  bool timed = false;
  const std::vector<OutputComparison> none;
  for (const OutputComparison& output :
       snapshot().comparison ? snapshot().comparison->outputs : none) {
    if (!output.counts || output.reference.subgraph != shown_ || all.size() == kMostOutputsPlotted)
      continue;
    SeriesPlot::Series series = {brief(output.name, 24),
                                 category_colour(static_cast<int>(5 * all.size()))};
    timed = output.steps.size() > 1;
    if (!timed) series.values = {output.sample_snr_db.begin(), output.sample_snr_db.end()};
    for (const auto& [first, last, deviation] : output.periods(timed ? kPlottedPeriods : 1)) {
      if (!timed) break;
      series.positions << static_cast<double>(first);
      series.values << deviation.snr_db();
    }
    all.push_back(std::move(series));
  }
  side_->setVisible(!all.empty());
  axis_->setText(timed ? "SNR against time, in steps" : "SNR by sample");
  if (!all.empty()) plot_->show_series(all);
}

}  // namespace ql::ui
