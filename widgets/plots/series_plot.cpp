#include "widgets/plots/series_plot.h"

#include "widgets/common/theme.h"
#include "widgets/plots/plot.h"

namespace ql::ui {
namespace {

constexpr qsizetype kMostPointsWithDots = 80;

/// Keeps ticks on whole positions.
QSharedPointer<QCPAxisTicker> whole_ticks() {
  auto ticker = QSharedPointer<QCPAxisTickerFixed>::create();
  ticker->setTickStep(1);
  ticker->setScaleStrategy(QCPAxisTickerFixed::ssMultiples);
  return ticker;
}

}  // namespace

SeriesPlot::SeriesPlot(const QString& unit) : plot_(new Plot) {
  auto* column = new QVBoxLayout(this);
  column->setContentsMargins({});
  column->addWidget(plot_);
  plot_->yAxis->setLabel(unit);
  plot_->yAxis->ticker()->setTickCount(3);
  plot_->xAxis->setTicker(whole_ticks());
  plot_->legend->setFillOrder(QCPLegend::foColumnsFirst);
  plot_->legend->setMargins({2, 0, 2, 0});
  plot_->legend->setIconSize(18, 10);
  plot_->axisRect()->insetLayout()->setMargins({});
  (new QCPItemStraightLine(plot_))->setVisible(false);
  connect(plot_, &QCustomPlot::mousePress, this, [this](const QMouseEvent* event) {
    if (clicked) clicked(plot_->xAxis->pixelToCoord(event->position().x()));
  });
}

void SeriesPlot::show_series(const std::vector<Series>& all) {
  plot_->apply_theme();
  plot_->clearGraphs();
  for (Series series : all) {
    while (series.positions.size() < series.values.size()) {
      series.positions << static_cast<double>(series.positions.size());
    }
    for (double& value : series.values) value = std::isfinite(value) ? value : qQNaN();
    const bool first = plot_->graphCount() == 0;
    QCPGraph* graph = plot_->addGraph();
    graph->setName(series.name);
    graph->setPen(QPen(series.colour, 1, first ? Qt::SolidLine : Qt::DashLine));
    if (series.values.size() <= kMostPointsWithDots) {
      graph->setScatterStyle({first ? QCPScatterStyle::ssDisc : QCPScatterStyle::ssCross, 5});
    }
    graph->setData(series.positions, series.values);
  }
  plot_->legend->setVisible(all.size() > 1);
  plot_->rescaleAxes();
  plot_->xAxis->scaleRange(1.06);
  const QCPRange heights = plot_->yAxis->range();
  // The legend takes the room at the top.
  plot_->yAxis->setRange(heights.lower - heights.size() * 0.08,
                         heights.upper + heights.size() * 0.25);
  plot_->replot();
}

void SeriesPlot::mark(double position) {
  auto* line = static_cast<QCPItemStraightLine*>(plot_->item(0));
  line->setVisible(position >= 0);
  line->setPen(theme().faint_text);
  line->point1->setCoords(position, 0);
  line->point2->setCoords(position, 1);
  plot_->replot();
}

}  // namespace ql::ui
