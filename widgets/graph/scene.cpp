#include "widgets/graph/scene.h"

#include <QLineF>

namespace ql::ui {
namespace {

using layout::Diagram;
using layout::NodeId;

/// The zoom below which widths stop shrinking.
constexpr double kStripZoom = 0.12;
constexpr double kLabelReach = 130;

double distance_to(const layout::Stroke& stroke, QPointF point) {
  const QPointF from = to_qt(stroke.from);
  const QPointF span = to_qt(stroke.to) - from;
  if (span.x() == 0 || span.y() == 0) {
    const QRectF extent = QRectF(from, from + span).normalized();
    return QLineF(point, {std::clamp(point.x(), extent.left(), extent.right()),
                          std::clamp(point.y(), extent.top(), extent.bottom())})
        .length();
  }
  const int steps = static_cast<int>(std::clamp(span.manhattanLength() / 3, 8.0, 4000.0));
  double least = std::numeric_limits<double>::max();
  for (int step = 0; step <= steps; ++step) {
    const double t = static_cast<double>(step) / steps;
    const QPointF on_curve(span.x() * t * t * (3 - 2 * t), span.y() * t * (1.5 - 1.5 * t + t * t));
    least = std::min(least, QLineF(point, from + on_curve).length());
  }
  return least;
}

}  // namespace

void Scene::colour_nodes() {
  swatches.assign(diagram->nodes.size(), 0);
  for (const OpId op : diagram->node_of.ids()) {
    const NodeId node = diagram->node_of[op];
    if (diagram->nodes[node].kind == Diagram::Node::kOp && diagram->nodes[node].op != op) continue;
    swatches[node] = std::max(swatches[node], overlay->colouring.swatch_of[op]);
  }
}

IdVector<NodeId, bool> Scene::nodes_of(const std::vector<OpId>& ops) const {
  IdVector<NodeId, bool> marked(ops.empty() ? 0 : diagram->nodes.size());
  for (const OpId op : ops) {
    if (diagram->node_of.contains(op)) marked[diagram->node_of[op]] = true;
  }
  return marked;
}

QColor Scene::colour_of(NodeId node) const {
  if (diagram->nodes[node].tensor.valid()) return neutral_colour();
  return overlay->colouring.legend[swatches[node]].colour;
}

QPointF Camera::to_view(QPointF point) const {
  return {(point.x() - centre.x()) * zoom_x() + viewport.width() / 2,
          (point.y() - centre.y()) * zoom + viewport.height() / 2};
}

QRectF Camera::to_view(const layout::Rect& rect) const {
  return {to_view(QPointF(rect.left, rect.top)), to_view(QPointF(rect.right, rect.bottom))};
}

QPointF Camera::to_diagram(QPointF pixel) const {
  return {(pixel.x() - viewport.width() / 2) / zoom_x() + centre.x(),
          (pixel.y() - viewport.height() / 2) / zoom + centre.y()};
}

layout::Rect Camera::to_diagram(const QRectF& pixels) const {
  const auto whole = [&](QPointF pixel) {
    const QPointF point = to_diagram(pixel);
    return layout::Point{static_cast<int32_t>(std::clamp(point.x(), -1e9, 1e9)),
                         static_cast<int32_t>(std::clamp(point.y(), -1e9, 1e9))};
  };
  return layout::Rect::spanning(whole(pixels.topLeft()), whole(pixels.bottomRight()));
}

Camera Camera::fitting(const layout::Rect& bounds, QSizeF viewport, double margin,
                       double most_zoom) {
  const double across = std::max(viewport.width() - 2 * margin, 1.0) / std::max(bounds.width(), 1);
  const double down = std::max(viewport.height() - 2 * margin, 1.0) / std::max(bounds.height(), 1);
  return {viewport, to_qt(bounds).center(), std::min({across, down, most_zoom}),
          std::min(across, kStripZoom)};
}

QRectF step_box(const layout::Port& arrival) {
  const double width = arrival.room >= layout::kPortPitch - 4 ? layout::kPortPitch - 6 : 16;
  return {arrival.at.x - width / 2, arrival.at.y - layout::kArrivalRun + 1.0, width, 16};
}

Hit hit_test(const Scene& scene, QPointF point, double reach) {
  const Diagram& diagram = *scene.diagram;
  const auto around = [&](double x, double y) {
    return layout::Rect{qRound(point.x() - x), qRound(point.y() - y), qRound(point.x() + x),
                        qRound(point.y() + y)};
  };
  if (const auto nodes = diagram.node_index.find(around(0, 0)); !nodes.empty()) {
    const NodeId node(nodes.front());
    const auto rows = diagram.rows_of(node);
    for (int32_t row = 0; row < std::ssize(rows); ++row) {
      if (diagram.row_box(node, row).meets(around(0, 0))) return {node, rows[row].tensor};
    }
    return {node, diagram.nodes[node].tensor};
  }
  Hit nearest;
  double least = reach;
  for (const int32_t index : diagram.stroke_index.find(around(reach + kLabelReach, reach))) {
    const layout::Stroke& stroke = diagram.layout.strokes[index];
    double distance = distance_to(stroke, point);
    const QPointF start = to_qt(diagram.layout.departures[stroke.net].at);
    if (QRectF(start, QSizeF(kLabelReach, layout::kDepartureRun)).contains(point)) {
      distance = std::min(distance, reach * (0.5 + (point.x() - start.x()) / kLabelReach / 2));
    }
    if (stroke.link >= 0 && step_box(diagram.layout.arrivals[stroke.link]).contains(point)) {
      const Diagram::Edge& edge = diagram.edges[stroke.link];
      if (!scene.overlay->operand(edge.tensor, edge.consumer).step.isEmpty()) distance = 0;
    }
    if (distance > least) continue;
    least = distance;
    nearest.tensor = TensorId(stroke.net);
  }
  return nearest;
}

}  // namespace ql::ui
