#include "widgets/plots/range_plot.h"

#include "widgets/common/theme.h"

namespace ql::ui {
namespace {

constexpr int kBars = 96;
constexpr double kGrip = 7;
constexpr double kLeastGridPixels = 4;
constexpr size_t kMostChannelsDrawn = 512;

}  // namespace

RangePlot::RangePlot() : channels_(new QCPAxisRect(this)), bars_(addGraph()) {
  setObjectName("histogram");
  plotLayout()->addElement(0, 1, channels_);
  plotLayout()->setColumnSpacing(0);
  channels_->setMinimumMargins({4, 6, 6, 4});
  QCPAxis* across = channels_->axis(QCPAxis::atBottom);
  QCPAxis* up = channels_->axis(QCPAxis::atLeft);
  channel_highs_ = addGraph(up, across);
  channel_lows_ = addGraph(up, across);
  channel_highs_->setChannelFillGraph(channel_lows_);
  for (QCPGraph* graph : {bars_, channel_highs_, channel_lows_})
    graph->setLineStyle(QCPGraph::lsStepLeft);
  up->setRangeReversed(true);
  up->setVisible(false);
  across->setTickLabels(false);
  across->setTicks(false);
  auto* same_height = new QCPMarginGroup(this);
  for (QCPAxisRect* rect : {axisRect(), channels_})
    rect->setMarginGroup(QCP::msBottom, same_height);
  yAxis->setVisible(false);
  xAxis->ticker()->setTickCount(4);
  xAxis->setNumberPrecision(4);
  setInteractions({QCP::iRangeZoom, QCP::iRangeDrag});
  axisRect()->setRangeZoom(Qt::Horizontal);
  axisRect()->setRangeDrag(Qt::Horizontal);
  channels_->setRangeZoom({});
  channels_->setRangeDrag({});
  connect(xAxis, qOverload<const QCPRange&>(&QCPAxis::rangeChanged), this, [this] { fill_bars(); });
}

void RangePlot::show_values(const TensorStatistics& values, std::optional<Overlay> overlay,
                            bool same_tensor) {
  apply_theme();
  const bool zoomed = same_tensor && xAxis->range() != whole_;
  bins_ = values.histogram.bins();
  overlay_ = overlay;
  held_ = nullptr;
  Range all{values.min, values.max};
  if (overlay) all = all.joined(overlay->range);
  const double margin = all.width() > 0 ? all.width() * 0.05 : 0.5;
  whole_ = {all.min - margin, all.max + margin};
  if (!zoomed) xAxis->setRange(whole_);
  fill_bars();
  fill_channels(values);
  replot();
}

void RangePlot::move_overlay(const Overlay& overlay) {
  overlay_ = overlay;
  update();
}

void RangePlot::set_logarithmic(bool on) {
  logarithmic_ = on;
  fill_bars();
  replot();
}

void RangePlot::fill_bars() {
  const QCPRange seen = xAxis->range();
  const double width = seen.size() / kBars;
  QList<double> edges(kBars + 1);
  QList<double> heights(kBars + 1);
  for (const Histogram::Bin& bin : bins_) {
    const double low = (bin.low - seen.lower) / width;
    const double high = (bin.high - seen.lower) / width;
    if (high < 0 || low >= kBars) continue;
    for (int bar = static_cast<int>(std::max(low, 0.0)); bar < kBars && bar <= high; ++bar) {
      const double overlap = std::min(high, bar + 1.0) - std::max<double>(low, bar);
      heights[bar] += static_cast<double>(bin.count) * (high > low ? overlap / (high - low) : 1);
    }
  }
  for (int bar = 0; bar <= kBars; ++bar) {
    edges[bar] = seen.lower + bar * width;
    if (logarithmic_) heights[bar] = std::log1p(heights[bar]);
  }
  bars_->setData(edges, heights, true);
  bars_->setPen(Qt::NoPen);
  bars_->setBrush(blend(theme().accent, theme().surface, 0.62));
  yAxis->setRange(0, std::max(std::ranges::max(heights), 1.0) * 1.12);
}

void RangePlot::fill_channels(const TensorStatistics& values) {
  const size_t count = values.channels.size();
  const size_t rows = std::min(count, kMostChannelsDrawn);
  QList<double> keys;
  QList<double> lows;
  QList<double> highs;
  for (size_t row = 0; row <= rows && count > 1; ++row) {
    const size_t first = std::min(row, rows - 1) * count / rows;
    Range range{values.max, values.min};
    for (size_t i = first; i < std::max(first + 1, std::min(row + 1, rows) * count / rows); ++i) {
      range = range.joined({values.channels[i].min, values.channels[i].max});
    }
    keys << static_cast<double>(row);
    lows << std::min(range.min, range.max);
    highs << range.max;
  }
  channel_highs_->setData(keys, highs, true);
  channel_lows_->setData(keys, lows, true);
  channel_highs_->setBrush(blend(theme().line, theme().surface, 0.6));
  for (QCPGraph* graph : {channel_highs_, channel_lows_}) graph->setPen(Qt::NoPen);
  channel_highs_->keyAxis()->setRange(0, static_cast<double>(rows));
  channel_highs_->valueAxis()->setRange(whole_);
  channel_highs_->valueAxis()->setLabel(QString("%1 channels").arg(count));
  channels_->setVisible(count > 1);
  channels_->setMinimumSize(count > 1 ? 72 : 1, 1);
  channels_->setMaximumSize(count > 1 ? 72 : 1, QWIDGETSIZE_MAX);
}

void RangePlot::paintEvent(QPaintEvent* event) {
  Plot::paintEvent(event);
  if (!overlay_) return;
  const Theme& colours = theme();
  const QRectF area = axisRect()->rect();
  const auto x_of = [&](double value) {
    return std::clamp(xAxis->coordToPixel(value), area.left() - 20, area.right() + 20);
  };
  const double left = x_of(overlay_->range.min);
  const double right = x_of(overlay_->range.max);
  QPainter painter(this);
  painter.setClipRect(area);
  for (const QRectF& tail :
       {QRectF(QPointF(area.left() - 20, area.top()), QPointF(left, area.bottom())),
        QRectF(QPointF(right, area.top()), area.bottomRight() + QPointF(20, 0))}) {
    painter.fillRect(tail, with_alpha(colours.warning, 26));
    painter.fillRect(tail, QBrush(with_alpha(colours.warning, 70), Qt::BDiagPattern));
  }
  if (overlay_->scale > 0) {
    // Every integer where they can be told apart; otherwise a ruler of every second, fourth, ...
    const double pixels = overlay_->scale / xAxis->range().size() * area.width();
    const double stride = std::exp2(std::max(0.0, std::ceil(std::log2(kLeastGridPixels / pixels))));
    const double step = overlay_->scale * stride;
    const double first =
        std::ceil(std::max<double>(overlay_->range.min, xAxis->range().lower) / step);
    painter.setPen(with_alpha(colours.faint_text, stride == 1 ? 70 : 130));
    for (int i = 0; i < area.width() && x_of((first + i) * step) <= std::min(right, area.right());
         ++i) {
      const double x = x_of((first + i) * step);
      painter.drawLine(QLineF(x, area.top(), x, stride == 1 ? area.bottom() : area.top() + 3));
    }
  }
  painter.setRenderHint(QPainter::Antialiasing);
  painter.setPen(QPen(colours.warning, 1.5));
  painter.setBrush(colours.surface);
  for (const double x : {left, right}) {
    painter.drawLine(QLineF(x, area.top(), x, area.bottom()));
    if (overlay_->draggable)
      painter.drawRoundedRect(QRectF(x - 3.5, area.center().y() - 10, 7, 20), 3, 3);
  }
}

float Range::*RangePlot::handle_at(double x) const {
  if (!overlay_ || !overlay_->draggable) return nullptr;
  const double to_min = std::abs(xAxis->coordToPixel(overlay_->range.min) - x);
  const double to_max = std::abs(xAxis->coordToPixel(overlay_->range.max) - x);
  if (std::min(to_min, to_max) > kGrip) return nullptr;
  return to_max <= to_min ? &Range::max : &Range::min;
}

void RangePlot::mousePressEvent(QMouseEvent* event) {
  held_ = event->button() == Qt::LeftButton ? handle_at(event->position().x()) : nullptr;
  dragging_.reset();
  if (held_ == nullptr || !overlay_) return Plot::mousePressEvent(event);
  grabbed_ = overlay_->range;
}

void RangePlot::mouseMoveEvent(QMouseEvent* event) {
  if (held_ == nullptr) {
    setCursor(handle_at(event->position().x()) != nullptr ? Qt::SizeHorCursor : Qt::ArrowCursor);
    return Plot::mouseMoveEvent(event);
  }
  // Zero must stay on the grid, so neither handle passes it.
  const auto value = static_cast<float>(xAxis->pixelToCoord(event->position().x()));
  Range range = grabbed_;
  range.*held_ = held_ == &Range::min ? std::min(value, 0.0F) : std::max(value, 0.0F);
  if (range.width() <= 0) return;
  dragging_ = range;
  dragged(range, false);
}

void RangePlot::mouseReleaseEvent(QMouseEvent* event) {
  if (std::exchange(held_, nullptr) == nullptr) return Plot::mouseReleaseEvent(event);
  if (dragging_) dragged(*dragging_, true);
}

void RangePlot::mouseDoubleClickEvent(QMouseEvent*) {
  xAxis->setRange(whole_);
  replot();
}

}  // namespace ql::ui
