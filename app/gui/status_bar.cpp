#include "app/gui/status_bar.h"

#include <QBoxLayout>
#include <QLabel>
#include <QProgressBar>
#include <QToolButton>

#include "widgets/common/controls.h"
#include "widgets/common/figures.h"
#include "widgets/common/job.h"
#include "widgets/common/theme.h"
#include "widgets/common/wording.h"

namespace ql::ui {
namespace {

constexpr int kPatienceMilliseconds = 150;
constexpr int kNewsMilliseconds = 8000;

QString time_left(double seconds) {
  if (seconds < 0) return {};
  return seconds < 90 ? QString(", %1 s left").arg(std::ceil(seconds))
                      : QString(", %1 min left").arg(std::round(seconds / 60));
}

}  // namespace

StatusBar::StatusBar(std::vector<Job*> jobs)
    : jobs_(std::move(jobs)),
      figures_(plain_label()),
      news_(plain_label()),
      activity_(new QWidget),
      stage_(plain_label({}, true)),
      progress_(new QProgressBar) {
  setSizeGripEnabled(false);
  setFixedHeight(fontMetrics().height() + 14);
  activity_->setObjectName("activity");
  figures_->setAccessibleName("Figures");
  figures_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  figures_->setIndent(8);
  news_->setContentsMargins(0, 0, 8, 0);
  progress_->setTextVisible(false);
  progress_->setFixedWidth(130);
  auto* row = new QHBoxLayout(activity_);
  row->setContentsMargins({});
  row->addWidget(stage_);
  row->addWidget(progress_);
  row->addWidget(icon_button("close", "Cancel", [this] { Q_EMIT cancel_requested(); }));
  addWidget(figures_, 1);
  addPermanentWidget(news_);
  addPermanentWidget(activity_);
  activity_->hide();

  for (QTimer* timer : {&patience_, &news_timer_}) timer->setSingleShot(true);
  connect(&news_timer_, &QTimer::timeout, news_, &QLabel::clear);
  connect(&patience_, &QTimer::timeout, activity_, &QWidget::show);
  for (const Job* job : jobs_) connect(job, &Job::changed, this, &StatusBar::show_progress);
}

void StatusBar::present(const Snapshot& snapshot) {
  if (!snapshot.prepared) return figures_->clear();
  QStringList parts = {size_figure(snapshot)};
  if (snapshot.assessment) parts << plan_figures(snapshot.assessment->summary);
  if (snapshot.stale) {
    parts << "edited since Quantize";
  } else if (snapshot.comparison) {
    parts << quality_figures(*snapshot.comparison);
  } else if (snapshot.assessment && snapshot.assessment->plan.provisional &&
             !snapshot.calibrating) {
    parts << "provisional: add data to get scales";
  }
  figures_->setText(parts.join("   ·   "));
}

void StatusBar::announce(const QString& message) {
  news_->setStyleSheet("color: " + theme().good.name());
  news_->setText("✓ " + message);
  news_timer_.start(kNewsMilliseconds);
}

void StatusBar::show_progress() {
  const auto job = std::ranges::find_if(jobs_, &Job::running);
  if (job == jobs_.end()) {
    patience_.stop();
    return activity_->hide();
  }
  if (activity_->isHidden() && !patience_.isActive()) patience_.start(kPatienceMilliseconds);
  const Job::Status status = (*job)->status();
  stage_->setText(status.stage.isEmpty()
                      ? "Working"
                      : capitalised(status.stage) + time_left(status.seconds_left));
  progress_->setRange(0, status.fraction > 0 ? 100 : 0);
  progress_->setValue(qRound(100 * status.fraction));
}

}  // namespace ql::ui
