#pragma once

#include <QWidget>
#include <optional>

#include "widgets/graph/scene.h"

namespace ql::ui {

class Minimap;

/// Shows a diagram, and turns mouse and keys into moves of its camera and into requests. Its
/// selections are in the indices of the diagram's own model.
class GraphView : public QWidget {
  Q_OBJECT

 public:
  enum class Trace { kNone, kAncestors, kDescendants };

  explicit GraphView(QWidget* parent = nullptr);

  /// A diagram of the same subgraph keeps what was last clicked, or the middle of the view, in
  /// its place on the screen.
  void show_diagram(std::shared_ptr<const layout::Diagram> diagram,
                    std::shared_ptr<const Overlay> overlay);
  void clear();
  void set_selection(const Selection& selection);
  void set_highlight(const std::vector<OpId>& ops);
  void set_trace(Trace trace);

  /// Scrolls to the selection unless it is in view, and zooms in if it could not be read.
  void reveal_selection();
  void fit();
  void zoom_by(double factor);

  const Scene& scene() const { return scene_; }
  const Camera& camera() const { return camera_; }

 Q_SIGNALS:
  void selection_requested(const ql::ui::Selection& selection);
  /// A double click, or Enter.
  void node_activated(ql::layout::NodeId node);

 protected:
  bool event(QEvent* event) override;
  void paintEvent(QPaintEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;
  void mouseDoubleClickEvent(QMouseEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;

 private:
  struct Drag {
    QPointF start;
    QPointF now;
    bool band = false;
    bool moved = false;
  };

  Camera whole_view() const;
  void show_top();
  void keep_place(const layout::Diagram& before);
  void centre_on(QPointF point);
  void zoom_at(QPointF pixel, double factor);
  Hit hit_at(QPointF pixel) const;
  void click(const Hit& hit, bool toggling);
  void select_band(const QRectF& pixels, bool adding);
  QString tooltip(const Hit& hit) const;
  void mark_selection();

  Scene scene_;
  Camera camera_;
  Selection selection_;
  Trace trace_ = Trace::kNone;
  Hit hovered_;
  std::optional<Drag> drag_;
  /// Until the user moves the camera, it follows the widget's size.
  bool untouched_ = true;
  Minimap* minimap_;
};

}  // namespace ql::ui
