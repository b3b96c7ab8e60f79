#include <QPainter>

#include "widgets/graph/painting.h"

namespace ql::ui {
namespace {

constexpr double kLegendRow = 17;

QFont legend_font() {
  QFont font;
  font.setPixelSize(11);
  return font;
}

void paint_thin_lines(QPainter& painter, const Scene& scene, const Camera& camera,
                      const Theme& colours) {
  const layout::Diagram& diagram = *scene.diagram;
  const QRectF view({}, camera.viewport);
  // Lines shorter than this would be hidden by the boxes at their ends.
  const double shortest = 1.5 / camera.zoom;
  QList<QLineF> lines;
  QList<QLineF> selected;
  for (const int32_t index : diagram.stroke_index.find(camera.to_diagram(view))) {
    const layout::Stroke& stroke = diagram.layout.strokes[index];
    if (std::abs(stroke.to.y - stroke.from.y) < shortest && stroke.to.y != stroke.from.y) continue;
    QLineF line(camera.to_view(to_qt(stroke.from)), camera.to_view(to_qt(stroke.to)));
    if (line.dx() == 0) {
      line = {line.x1(), std::clamp(line.y1(), -1.0, view.bottom()), line.x1(),
              std::clamp(line.y2(), -1.0, view.bottom())};
    }
    (scene.is_selected(TensorId(stroke.net)) ? selected : lines).push_back(line);
  }
  painter.setPen(QPen(blend(colours.line, colours.canvas, 0.7), 0));
  painter.drawLines(lines);
  painter.setPen(QPen(colours.accent, 2));
  painter.drawLines(selected);
}

}  // namespace

void paint_overview(QPainter& painter, const Scene& scene, const Camera& camera,
                    const Theme& colours) {
  painter.setRenderHint(QPainter::Antialiasing, false);
  paint_thin_lines(painter, scene, camera, colours);

  const layout::Diagram& diagram = *scene.diagram;
  QRect last;
  uint8_t last_swatch = 0;
  std::vector<std::pair<QRect, QColor>> outlines;
  for (const int32_t index :
       diagram.node_index.find(camera.to_diagram(QRectF({}, camera.viewport)))) {
    const layout::NodeId node(index);
    const QRectF exact = camera.to_view(diagram.box(node));
    const QRect pixels(qRound(exact.x()), qRound(exact.y()), std::max(qRound(exact.width()), 2),
                       std::max(qRound(exact.height()), 1));
    const bool selected = scene.selected.contains(node) && scene.selected[node];
    if ((selected || (scene.highlighted.contains(node) && scene.highlighted[node])) &&
        (outlines.empty() || !outlines.back().first.contains(pixels))) {
      outlines.emplace_back(pixels.adjusted(-2, -1, 1, 0),
                            selected ? colours.accent : colours.warning);
    }
    // Where many ops share a pixel the last swatch wins, as it does in a folded group.
    const bool covered = pixels.y() == last.y() && pixels.center().x() >= last.left() &&
                         pixels.center().x() <= last.right();
    if (covered && scene.swatches[node] <= last_swatch) continue;
    last = pixels;
    last_swatch = scene.swatches[node];
    painter.fillRect(pixels,
                     blend(scene.colour_of(node), colours.canvas, scene.faded(node) ? 0.15 : 0.75));
  }
  painter.setBrush(Qt::NoBrush);
  for (const auto& [rect, colour] : outlines) {
    painter.setPen(QPen(colour, 0));
    painter.drawRect(rect);
  }
}

QSizeF legend_size(const Colouring& colouring) {
  const QFontMetricsF metrics(legend_font());
  double width = 0;
  for (const auto& swatch : colouring.legend) {
    width = std::max(width, metrics.horizontalAdvance(swatch.label));
  }
  return {std::ceil(width) + 36, kLegendRow * static_cast<double>(colouring.legend.size()) + 10};
}

void paint_legend(QPainter& painter, const Colouring& colouring, QPointF corner,
                  const Theme& colours) {
  if (colouring.legend.empty()) return;
  const QSizeF size = legend_size(colouring);
  const QRectF frame(corner + QPointF(0.5, 0.5 - size.height()), size);
  painter.setRenderHint(QPainter::Antialiasing);
  painter.setFont(legend_font());
  painter.setPen(colours.border);
  painter.setBrush(colours.surface);
  painter.drawRoundedRect(frame, 5, 5);
  double y = frame.top() + 5;
  for (const auto& swatch : colouring.legend) {
    painter.setPen(Qt::NoPen);
    painter.setBrush(swatch.colour);
    painter.drawRoundedRect(QRectF(frame.left() + 9, y + 3.5, 10, 10), 2, 2);
    painter.setPen(colours.text);
    painter.drawText(QPointF(frame.left() + 26, y + 12.5), swatch.label);
    y += kLegendRow;
  }
}

}  // namespace ql::ui
