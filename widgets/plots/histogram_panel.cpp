#include "widgets/plots/histogram_panel.h"

#include "core/calibration/range_choice.h"
#include "core/ops/op_table.h"
#include "core/plan/refinement.h"
#include "core/plan/scale_limits.h"
#include "widgets/common/controls.h"
#include "widgets/common/sheet.h"
#include "widgets/common/wording.h"
#include "widgets/plots/distribution.h"
#include "widgets/plots/range_plot.h"
#include "widgets/recipe/settings_choices.h"

namespace ql::ui {
namespace {

/// The axis of output channels if it is some op's weights; otherwise none.
int weight_axis(const PreparedModel& model, TensorRef ref) {
  const Tensor& tensor = model.model().tensor(ref);
  for (const ConsumerOperand& use : model.connectivity(ref.subgraph).consumers(ref.tensor)) {
    if (use.is_graph_output()) continue;
    const Op& op = model.model().op({ref.subgraph, use.op});
    const OpTraits* traits = find_traits(op.code);
    if (traits == nullptr || traits->weights.operand != use.operand) continue;
    const int axis = channel_axis(op, tensor);
    if (axis >= 0 && axis < std::ssize(tensor.shape)) return axis;
  }
  return -1;
}

}  // namespace

HistogramPanel::HistogramPanel()
    : Panel("Histogram"),
      plot_(new RangePlot),
      message_(plain_label({}, true)),
      pages_(new QStackedWidget),
      readout_(plain_label()),
      extremes_(plain_label({}, true)),
      methods_(new ChoiceBox("Range")) {
  message_->setAlignment(Qt::AlignCenter);
  message_->setWordWrap(true);
  readout_->setAccessibleName("Range figures");
  for (QLabel* label : {readout_, extremes_, message_}) {
    label->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  }
  methods_->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
  methods_->setMinimumContentsLength(10);
  auto* logarithmic = new QToolButton;
  logarithmic->setText("Log");
  logarithmic->setToolTip("Show counts on a logarithmic scale");
  logarithmic->setCheckable(true);
  connect(logarithmic, &QToolButton::toggled, plot_, &RangePlot::set_logarithmic);
  logarithmic->setChecked(true);
  plot_->dragged = std::bind_front(&HistogramPanel::drag, this);

  auto* page = new QWidget;
  auto* grid = new QGridLayout(page);
  grid->setContentsMargins(10, 6, 8, 6);
  grid->setSpacing(3);
  grid->addWidget(readout_, 0, 0, 1, 3);
  grid->addWidget(plot_, 1, 0, 1, 3);
  grid->addWidget(extremes_, 2, 0);
  grid->addWidget(methods_, 2, 1);
  grid->addWidget(logarithmic, 2, 2);
  grid->setRowStretch(1, 1);
  grid->setColumnStretch(0, 1);
  pages_->addWidget(message_);
  pages_->addWidget(page);
  auto* column = new QVBoxLayout(this);
  column->setContentsMargins({});
  column->addWidget(pages_);
  connect(&counting_, &Job::failed, this,
          [this](const QString& cause) { show_message(capitalised(cause) + '.'); });
}

TensorId HistogramPanel::chosen_tensor() const {
  if (selection().ops.size() != 1) return selection().tensor;
  const std::vector<TensorId>& outputs = subgraph().ops[selection().ops.front()].outputs;
  return outputs.empty() ? TensorId() : outputs.front();
}

void HistogramPanel::refresh(Changes) {
  const Subject subject{snapshot().prepared, {selection().subgraph, chosen_tensor()}};
  if (std::exchange(subject_, subject) != subject) {
    counting_.cancel();
    values_ = nullptr;
  }
  comparing_.cancel();
  if (!subject.tensor.tensor.valid())
    return show_message("Select a tensor or an op to see its values.");
  if (subject.model->is_constant(subject.tensor)) {
    if (values_) return show_values(values_);
    if (!counting_.running()) count_constant();
    return;
  }
  const auto& statistics = snapshot().statistics;
  if (const TensorStatistics* found = statistics ? statistics->find(subject.tensor) : nullptr) {
    show_values({statistics, found});
  } else if (snapshot().calibrating) {
    show_message("Calibrating…");
  } else if (statistics) {
    show_message(capitalised(shown(statistics->why_missing(subject.tensor))) + '.');
  } else {
    show_message(snapshot().samples ? "Quantize to see the values that pass here."
                                    : "Add data to see the values that pass here.");
  }
}

void HistogramPanel::count_constant() {
  show_message("Reading…");
  counting_.start(
      [subject = subject_](Progress& progress) {
        return std::make_shared<const TensorStatistics>(constant_statistics(
            *subject.model, subject.tensor, weight_axis(*subject.model, subject.tensor), progress));
      },
      [this](std::shared_ptr<const TensorStatistics> values) {
        if (subject_.model == snapshot().prepared) show_values(std::move(values));
      });
}

void HistogramPanel::show_message(const QString& text) {
  message_->setText(text);
  pages_->setCurrentIndex(0);
}

std::optional<HistogramPanel::Fit> HistogramPanel::planned_fit() const {
  if (!snapshot().assessment || subject_.model != snapshot().prepared) return std::nullopt;
  const TensorPlan& plan = snapshot().assessment->plan.tensor(subject_.tensor);
  const Form* form = &plan.produced;
  for (const Demand& demand : plan.demands) {
    if (form->affine() == nullptr) form = &demand.form;
  }
  if (form->affine() == nullptr || form->affine()->unmeasured.valid()) return std::nullopt;
  const OpId writer =
      subject_.model->connectivity(subject_.tensor.subgraph).producer(subject_.tensor.tensor);
  const auto& asked =
      snapshot()
          .assessment->plan.op({subject_.tensor.subgraph, writer.valid() ? writer : kInputOp})
          .scheme.activations;
  const bool symmetric = form->type == DataType::INT16 || (asked && asked->symmetric);
  Fit fit{form->affine()->parameters(), grid_of(form->type), symmetric};
  const auto& refinement = snapshot().assessment->plan.refinement;
  fit.equalised = refinement && refinement->channel_factors.contains(subject_.tensor);
  // The planned scale is for other values than those on show, and a pin is for these.
  if (fit.equalised)
    fit.parameters = fit_range({values_->min, values_->max}, fit.grid, symmetric, kLeastScale);
  return fit;
}

void HistogramPanel::show_values(std::shared_ptr<const TensorStatistics> values) {
  values_ = std::move(values);
  if (values_->histogram.empty()) return show_message("It has no finite values to draw.");
  pages_->setCurrentIndex(1);
  const std::optional<Fit> fit = planned_fit();
  std::optional<RangePlot::Overlay> overlay;
  if (fit) overlay = {fit->parameters.range(fit->grid), fit->parameters.scale, true};
  plot_->show_values(*values_, overlay, std::exchange(plotted_, subject_) == subject_);

  const QString span = number(values_->min) + " to " + number(values_->max);
  extremes_->setText(fit ? "seen " + span
                         : large_count(static_cast<double>(values_->histogram.total())) +
                               " values");
  QString holders;
  if (const auto& statistics = snapshot().statistics; statistics && values_->max_sample >= 0) {
    const auto name = [&](int64_t sample) {
      return shown(std::filesystem::path(statistics->sample_name(sample)).filename().string());
    };
    extremes_->setText("max in " + name(values_->max_sample));
    holders = "Lowest: " + number(values_->min) + " in " + name(values_->min_sample) +
              "\nHighest: " + number(values_->max) + " in " + name(values_->max_sample);
  }
  if (fit && fit->equalised) extremes_->setText("before equalising");
  extremes_->setToolTip(plain_tooltip(holders));
  methods_->setVisible(fit.has_value());
  if (!fit) return readout_->setText("Values from " + span);
  describe_fit(*fit);
  offer_methods(*fit);
}

void HistogramPanel::describe_fit(const Fit& fit) {
  const Range range = fit.parameters.range(fit.grid);
  const double clipped = 100 * clipped_share(values_->histogram, range, fit.parameters.scale);
  readout_->setText(QString("%1 to %2  ·  clips %3%  ·  SNR %4")
                        .arg(number(range.min), number(range.max), QString::number(clipped, 'g', 2),
                             decibels(expected_snr(*values_, range, fit.grid, fit.symmetric))));
}

void HistogramPanel::offer_methods(const Fit& fit) {
  const TensorRef tensor = subject_.tensor;
  const auto pinning = [=, this](std::optional<Pin::Value> value) {
    return [=, this] { Q_EMIT edit_requested(SetPin{tensor, value}); };
  };
  const bool pinned = std::ranges::any_of(snapshot().settings->recipe.pins, [&](const Pin& pin) {
    return pin.tensor == decltype(pin.tensor)(tensor) ||
           pin.tensor == decltype(pin.tensor)(model().tensor(tensor).name);
  });
  std::vector<Choice> choices = {{"Automatic", pinning({}), !pinned}};
  if (pinned) choices.push_back({.text = "Pinned", .current = true});
  methods_->set_choices(choices);
  if (snapshot().calibrating) return;
  comparing_.start(
      [=, values = values_](Progress& progress) {
        std::vector<Choice> all = choices;
        for (size_t i = 0; i < kMethodTitles.size(); ++i) {
          progress.check();
          const Range range = choose_range(*values, {.method = static_cast<RangeMethod>(i),
                                                     .grid = fit.grid,
                                                     .symmetric = fit.symmetric});
          all.push_back(
              {QString("%1: %2 to %3, %4")
                   .arg(capitalised(kMethodTitles[i]), number(range.min), number(range.max),
                        decibels(expected_snr(*values, range, fit.grid, fit.symmetric))),
               pinning(range), false, range.width() > 0 ? "" : "its range is empty"});
        }
        return all;
      },
      std::bind_front(&ChoiceBox::set_choices, methods_));
}

void HistogramPanel::drag(Range range, bool finished) {
  std::optional<Fit> fit = planned_fit();
  if (!fit) return;
  if (fit->symmetric) {
    // The end that moved sets both.
    const Range before = fit->parameters.range(fit->grid);
    const float reach = range.max != before.max ? range.max : -range.min;
    if (reach <= 0) return;
    range = {-reach, reach};
  }
  fit->parameters = fit_range(range, fit->grid, fit->symmetric, kLeastScale);
  plot_->move_overlay({range, fit->parameters.scale, true});
  describe_fit(*fit);
  if (finished) Q_EMIT edit_requested(SetPin{subject_.tensor, range});
}

}  // namespace ql::ui
