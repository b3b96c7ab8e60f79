#include "widgets/search/tune_panel.h"

#include <QDoubleSpinBox>
#include <QGridLayout>
#include <QLabel>
#include <QPushButton>
#include <QStackedWidget>

#include "core/support/text.h"
#include "widgets/common/controls.h"
#include "widgets/common/figures.h"
#include "widgets/common/sheet.h"
#include "widgets/common/theme.h"
#include "widgets/common/wording.h"
#include "widgets/plots/front_plot.h"

namespace ql::ui {
namespace {

constexpr double kKibibyte = 1024;
constexpr double kMostKibibytes = 1e9;

/// "15.1 KiB, 25.3 dB, 12 KiB of activations"
QString point_figures(const Tuning& tuning, size_t index) {
  const TunePoint& point = tuning.front[index];
  const TuneTrial* trial = tuning.trial_at(index);
  QStringList parts = {shown(format_bytes(trial != nullptr ? trial->bytes : point.bytes))};
  if (trial == nullptr) {
    parts << (std::isfinite(point.foretold_snr_db) ? "about " : "") +
                 decibels(point.foretold_snr_db);
  } else {
    parts << (trial->snr_db == -HUGE_VAL ? "cannot be exported" : decibels(trial->snr_db));
    if (trial->top1_drop)
      parts << shown(fmt::format("top-1 {:+.2f} points", 0 - *trial->top1_drop));
  }
  parts << shown(format_bytes(trial != nullptr ? trial->ram_bytes : point.ram_bytes)) +
               " of activations";
  return parts.join(", ");
}

QString missed_goal(const Tuning& tuning) {
  const TuneGoal& goal = tuning.goal;
  if (goal.most_ram > 0 && tuning.chosen.ram_bytes > goal.most_ram)
    return "No recipe keeps the activations within " + shown(format_bytes(goal.most_ram));
  if (goal.most_bytes > 0) return "No recipe fits into " + shown(format_bytes(goal.most_bytes));
  if (goal.least_snr_db) return "No recipe reaches " + number(*goal.least_snr_db) + " dB";
  return "No recipe keeps top-1 within " + number(goal.most_top1_drop.value_or(0)) + " points";
}

QDoubleSpinBox* limit_box(const QString& name) {
  auto* box = new QDoubleSpinBox;
  box->setAccessibleName(name);
  box->setButtonSymbols(QAbstractSpinBox::NoButtons);
  box->setDecimals(1);
  box->setMaximum(kMostKibibytes);
  box->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
  return box;
}

}  // namespace

TunePanel::TunePanel()
    : Panel("Tune"),
      aims_(new ChoiceBox("Goal")),
      limit_(limit_box("Limit")),
      ram_(limit_box("RAM limit")),
      start_(push_button(
          "Tune", [this] { running_ ? Q_EMIT stop_requested() : Q_EMIT tune_requested(goal()); },
          true)),
      verdict_(new Sheet),
      message_(plain_label({}, true)),
      plot_(new FrontPlot),
      pages_(new QStackedWidget) {
  ram_->setSuffix(" KiB");
  ram_->setSpecialValueText("any");
  ram_->setToolTip("The most that activations may take at once; 0 for no limit");
  verdict_->setAccessibleName("Verdict");
  message_->setAlignment(Qt::AlignCenter);
  message_->setWordWrap(true);
  pages_->addWidget(message_);
  pages_->addWidget(plot_);
  plot_->chosen = std::bind_front(&TunePanel::load, this);

  auto* form = new QGridLayout;
  form->setContentsMargins(12, 8, 0, 0);
  form->setSpacing(6);
  form->addWidget(aims_, 0, 0);
  form->addWidget(limit_, 0, 1);
  form->addWidget(start_, 0, 2);
  form->addWidget(plain_label("Activations at most", true), 1, 0, Qt::AlignRight);
  form->addWidget(ram_, 1, 1);
  form->setColumnMinimumWidth(1, 12 * fontMetrics().horizontalAdvance('0'));
  auto* column = new QVBoxLayout;
  column->setSpacing(0);
  column->addLayout(form);
  column->addWidget(verdict_, 1);
  auto* row = new QHBoxLayout(this);
  row->setContentsMargins(0, 0, 6, 2);
  row->addLayout(column);
  row->addWidget(pages_, 1);
  verdict_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);

  connect(limit_, &QDoubleSpinBox::valueChanged, this,
          [this](double value) { limits_[aim_] = value; });
  for (QDoubleSpinBox* box : {limit_, ram_}) {
    for (const Qt::Key key : {Qt::Key_Return, Qt::Key_Enter}) {
      QAction* action = box->addAction({}, key, start_, &QPushButton::click);
      action->setShortcutContext(Qt::WidgetShortcut);
    }
  }
}

void TunePanel::set_running(bool running) {
  if (std::exchange(running_, running) != running) update_button();
}

void TunePanel::update_button() {
  start_->setText(running_ ? "Stop" : "Tune");
  start_->setAccessibleName(start_->text());
  start_->setEnabled(running_ || snapshot().samples);
}

void TunePanel::choose_aim(Aim aim) {
  aim_ = aim;
  const QSignalBlocker quiet(limit_);
  limit_->setSuffix(std::array{" KiB", " dB", " points"}[aim]);
  limit_->setRange(aim == kSize ? 0.1 : 0, std::array{kMostKibibytes, 200.0, 100.0}[aim]);
  limit_->setValue(limits_[aim]);
  show_aims();
}

void TunePanel::show_aims() {
  std::vector<Choice> choices;
  for (const char* text : {"Size at most", "SNR at least", "Top-1 drop at most"}) {
    const auto each = static_cast<Aim>(choices.size());
    choices.push_back({text, [=, this] { choose_aim(each); }, each == aim_});
  }
  if (!snapshot().samples || !snapshot().samples->has_labels())
    choices[kTop1Drop].obstacle = "it needs a label for every sample";
  aims_->set_choices(std::move(choices));
}

TuneGoal TunePanel::goal() const {
  TuneGoal goal = {.most_ram = std::llround(ram_->value() * kKibibyte)};
  if (aim_ == kSize) goal.most_bytes = std::llround(limit_->value() * kKibibyte);
  if (aim_ == kSnr) goal.least_snr_db = limit_->value();
  if (aim_ == kTop1Drop) goal.most_top1_drop = limit_->value();
  return goal;
}

void TunePanel::refresh(Changes changes) {
  if (!changes.snapshot) return;
  if (changes.model) limits_[kSize] = 0;
  if (limits_[kSize] == 0 && snapshot().assessment) {
    limits_[kSize] = std::ceil(static_cast<double>(planned_bytes(snapshot())) / kKibibyte);
    choose_aim(aim_);
  }
  show_aims();
  update_button();
  pages_->setCurrentIndex(snapshot().tuning ? 1 : 0);
  message_->setText(snapshot().samples
                        ? "Tune chooses 4-bit, 8-bit, 16-bit or float for each op that the recipe "
                          "quantizes. The recipes that it finds appear here."
                        : "Add data to search for the recipe that meets a size or an accuracy.");
  verdict_->begin(true);
  if (snapshot().tuning) show_tuning();
  verdict_->finish();
}

void TunePanel::show_tuning() {
  const Tuning& tuning = *snapshot().tuning;
  const std::optional<size_t> current = tuning.point_of(*snapshot().settings);
  std::vector<FrontPlot::Point> points;
  for (size_t i = 0; i < tuning.front.size(); ++i) {
    const TuneTrial* trial = tuning.trial_at(i);
    points.push_back({static_cast<double>(trial != nullptr ? trial->bytes : tuning.front[i].bytes),
                      trial != nullptr ? trial->snr_db : tuning.front[i].foretold_snr_db,
                      trial != nullptr, point_figures(tuning, i)});
  }
  FrontPlot::Limits limits = {.snr_db = tuning.goal.least_snr_db};
  if (tuning.goal.most_bytes > 0) limits.bytes = static_cast<double>(tuning.goal.most_bytes);
  plot_->show_points(std::move(points), current, limits);

  const size_t best = tuning.chosen.point;
  QString verdict = tuning.goal_met
                        ? coloured("Goal met:", theme().good)
                        : coloured(missed_goal(tuning) + '.', theme().warning) + " The nearest:";
  verdict += ' ' + point_figures(tuning, best) + ". ";
  if (current != best) verdict += verdict_->link("Use it", [=, this] { load(best); });
  verdict_->paragraph(verdict);
  if (current && current != best) {
    verdict_->hint("In use: " + point_figures(tuning, *current) + '.');
  } else if (!current && tuning.settings != *snapshot().settings) {
    verdict_->hint("These points are from before the last edit, which choosing one takes back.");
  }
}

void TunePanel::load(size_t point) {
  const std::shared_ptr<const Tuning> tuning = snapshot().tuning;
  if (!tuning) return;
  Q_EMIT settings_requested(
      tuning->settings_at(point),
      "Use the tuned recipe of " + shown(format_bytes(tuning->front.at(point).bytes)));
}

}  // namespace ql::ui
