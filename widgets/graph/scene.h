#pragma once

#include <QColor>
#include <QRectF>
#include <QString>
#include <functional>
#include <memory>

#include "core/layout/diagram.h"
#include "widgets/common/selection.h"
#include "widgets/common/theme.h"

namespace ql::ui {

/// A colour for each op, and what the colours mean.
struct Colouring {
  struct Swatch {
    QString label;
    QColor colour;
  };
  /// Ordered so that a folded group can take the last swatch that any of its ops has.
  std::vector<Swatch> legend;
  IdVector<OpId, uint8_t> swatch_of;
};

/// What will happen on the way to one operand.
struct OperandNote {
  DataType type = DataType::FLOAT32;
  /// "requantize", "copy"; empty when the tensor arrives as it is.
  QString step;
  /// Whether the step costs precision or bytes that the user may want back.
  bool costly = false;
};

/// What is drawn over a diagram. Text is asked for only when it comes into view.
struct Overlay {
  Colouring colouring;
  std::function<QString(OpId)> badge;
  std::function<DataType(TensorId)> produced_type;
  std::function<OperandNote(TensorId, ConsumerOperand)> operand;
};

/// Everything that a picture of the graph depends on. Copies are cheap enough for a job.
struct Scene {
  std::shared_ptr<const layout::Diagram> diagram;
  std::shared_ptr<const Overlay> overlay;
  std::vector<TensorId> selected_tensors;
  /// Each of these three is empty or has an entry per node.
  IdVector<layout::NodeId, bool> selected;
  IdVector<layout::NodeId, bool> highlighted;
  IdVector<layout::NodeId, bool> traced;
  IdVector<layout::NodeId, uint8_t> swatches;

  /// Call after setting the diagram and the overlay.
  void colour_nodes();
  IdVector<layout::NodeId, bool> nodes_of(const std::vector<OpId>& ops) const;
  QColor colour_of(layout::NodeId node) const;
  bool is_selected(TensorId tensor) const {
    return std::ranges::count(selected_tensors, tensor) > 0;
  }
  bool faded(layout::NodeId node) const { return !traced.empty() && !traced[node]; }
};

/// Maps a diagram's units to a viewport's pixels.
struct Camera {
  QSizeF viewport;
  QPointF centre;
  double zoom = 1;
  /// Far out only heights shrink further, so that a very deep graph stays a readable strip.
  double least_zoom_x = 0;

  double zoom_x() const { return std::max(zoom, least_zoom_x); }
  QPointF to_view(QPointF point) const;
  QRectF to_view(const layout::Rect& rect) const;
  QPointF to_diagram(QPointF pixel) const;
  layout::Rect to_diagram(const QRectF& pixels) const;

  /// Shows all of `bounds` with `margin` pixels around, at no more than `most_zoom`.
  static Camera fitting(const layout::Rect& bounds, QSizeF viewport, double margin,
                        double most_zoom);
};

inline QPointF to_qt(layout::Point point) { return QPoint(point.x, point.y); }
inline QRectF to_qt(const layout::Rect& rect) {
  return QRect(rect.left, rect.top, rect.width(), rect.height());
}

/// What lies under a point.
struct Hit {
  layout::NodeId node;
  /// Of a line, a constant's row, an input or an output.
  TensorId tensor;
  bool operator==(const Hit&) const = default;
};

/// Lines count within `reach` units.
Hit hit_test(const Scene& scene, QPointF point, double reach);

/// Where an edge's step is drawn. Where ports are crowded it has room for one letter only.
QRectF step_box(const layout::Port& arrival);

}  // namespace ql::ui
