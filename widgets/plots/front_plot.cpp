#include "widgets/plots/front_plot.h"

#include "widgets/common/theme.h"
#include "widgets/common/wording.h"
#include "widgets/plots/plot.h"

namespace ql::ui {
namespace {

constexpr int kPointReach = 14;
constexpr double kExactHeadroomDb = 6;

/// Gives points without error, and those that cannot be exported, a place at the plot's edges.
void make_finite(std::vector<FrontPlot::Point>& points) {
  std::vector<double> finite;
  for (const FrontPlot::Point& point : points) {
    if (std::isfinite(point.snr_db)) finite.push_back(point.snr_db);
  }
  if (finite.empty()) finite = {0};
  const auto [low, high] = std::ranges::minmax(finite);
  for (FrontPlot::Point& point : points)
    point.snr_db = std::fmin(std::fmax(point.snr_db, low), high + kExactHeadroomDb);
}

}  // namespace

FrontPlot::FrontPlot() : plot_(new Plot) {
  setAccessibleName("Size against SNR");
  setFocusPolicy(Qt::StrongFocus);
  auto* column = new QVBoxLayout(this);
  column->setContentsMargins({});
  column->addWidget(plot_);
  plot_->yAxis->setLabel("output SNR, dB");
  plot_->yAxis->ticker()->setTickCount(4);
  plot_->legend->setFillOrder(QCPLegend::foColumnsFirst);
  plot_->legend->setMargins({2, 0, 2, 0});
  plot_->legend->setIconSize(16, 16);
  plot_->legend->setVisible(true);
  plot_->axisRect()->insetLayout()->setInsetAlignment(0, Qt::AlignBottom | Qt::AlignRight);
  plot_->axisRect()->insetLayout()->setMargins({0, 0, 0, 3});
  connect(plot_, &QCustomPlot::mousePress, this, [this](const QMouseEvent* event) {
    if (const auto point = point_near(event->position().toPoint())) chosen(*point);
  });
  connect(plot_, &QCustomPlot::mouseMove, this, [this](const QMouseEvent* event) {
    setCursor(point_near(event->position().toPoint()) ? Qt::PointingHandCursor : Qt::ArrowCursor);
  });
}

void FrontPlot::show_points(std::vector<Point> points, std::optional<size_t> current,
                            Limits limits) {
  points_ = std::move(points);
  current_ = current;
  make_finite(points_);
  const bool large = !points_.empty() && points_.front().bytes >= 2 << 20;
  const double unit = large ? 1 << 20 : 1 << 10;
  plot_->apply_theme();
  plot_->clearGraphs();
  plot_->clearItems();
  plot_->xAxis->setLabel(large ? "file size, MiB" : "file size, KiB");
  const auto add = [this](const char* name, const QCPScatterStyle& style) {
    QCPGraph* graph = plot_->addGraph();
    graph->setName(name);
    graph->setLineStyle(QCPGraph::lsNone);
    graph->setScatterStyle(style);
    return graph;
  };
  QCPGraph* estimated = add("estimated", {QCPScatterStyle::ssCircle, category_colour(0), 6});
  QCPGraph* measured = add("measured", {QCPScatterStyle::ssDisc, category_colour(5), 7});
  QCPGraph* ring = add("in use", {QCPScatterStyle::ssSquare, theme().text, 12});
  for (Point& point : points_) {
    point.bytes /= unit;
    (point.measured ? measured : estimated)->addData(point.bytes, point.snr_db);
  }
  if (current) ring->addData(points_[*current].bytes, points_[*current].snr_db);
  plot_->rescaleAxes();
  const auto include = [](QCPAxis* axis, std::optional<double> limit, double margin) {
    if (limit) axis->setRange(axis->range().expanded(*limit));
    axis->scaleRange(margin);
  };
  if (limits.bytes) limits.bytes = *limits.bytes / unit;
  include(plot_->xAxis, limits.bytes, 1.06);
  include(plot_->yAxis, limits.snr_db, 1.2);
  if (limits.bytes) draw_limit({*limits.bytes, 0}, {*limits.bytes, 1});
  if (limits.snr_db) draw_limit({0, *limits.snr_db}, {1, *limits.snr_db});
  plot_->replot();
}

void FrontPlot::draw_limit(QPointF from, QPointF to) {
  auto* line = new QCPItemStraightLine(plot_);
  line->setPen(QPen(theme().faint_text, 1, Qt::DashLine));
  line->point1->setCoords(from);
  line->point2->setCoords(to);
}

QPoint FrontPlot::place_of(size_t point) const {
  return {qRound(plot_->xAxis->coordToPixel(points_.at(point).bytes)),
          qRound(plot_->yAxis->coordToPixel(points_.at(point).snr_db))};
}

std::optional<size_t> FrontPlot::point_near(QPoint pixel) const {
  std::optional<size_t> nearest;
  int least = kPointReach;
  for (size_t i = 0; i < points_.size(); ++i) {
    const int distance = (place_of(i) - pixel).manhattanLength();
    if (distance >= least) continue;
    least = distance;
    nearest = i;
  }
  return nearest;
}

bool FrontPlot::event(QEvent* event) {
  if (event->type() != QEvent::ToolTip) return QWidget::event(event);
  const auto* help = static_cast<QHelpEvent*>(event);
  const std::optional<size_t> point = point_near(help->pos());
  QToolTip::showText(help->globalPos(), point ? plain_tooltip(points_[*point].tooltip) : "", this);
  return true;
}

void FrontPlot::keyPressEvent(QKeyEvent* event) {
  const int step = event->key() == Qt::Key_Right ? 1 : event->key() == Qt::Key_Left ? -1 : 0;
  if (step == 0) return QWidget::keyPressEvent(event);
  const size_t next = current_ ? *current_ + step : 0;
  if (next < points_.size()) chosen(next);
}

}  // namespace ql::ui
