#pragma once

#include <QPixmap>
#include <QWidget>

#include "widgets/graph/scene.h"

namespace ql::ui {

/// The whole graph in small, with a frame around the part in view. A click or drag goes there.
class Minimap : public QWidget {
  Q_OBJECT

 public:
  /// Both must outlive it.
  Minimap(const Scene& scene, const Camera& view, QWidget* parent);

  /// Call when the scene has changed; a move of the view needs only update().
  void redraw();
  /// Takes the graph's proportions, in the lower right corner of `area`.
  void fit_into(const QRect& area);

 Q_SIGNALS:
  void centre_requested(QPointF point);

 protected:
  void paintEvent(QPaintEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;

 private:
  Camera camera() const;

  const Scene& scene_;
  const Camera& view_;
  QPixmap picture_;
};

}  // namespace ql::ui
