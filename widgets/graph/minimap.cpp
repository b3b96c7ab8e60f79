#include "widgets/graph/minimap.h"

#include <QMouseEvent>
#include <QPainter>

#include "widgets/graph/painting.h"

namespace ql::ui {

Minimap::Minimap(const Scene& scene, const Camera& view, QWidget* parent)
    : QWidget(parent), scene_(scene), view_(view) {
  setCursor(Qt::PointingHandCursor);
  setAccessibleName("Minimap");
}

void Minimap::redraw() {
  picture_ = {};
  update();
}

void Minimap::fit_into(const QRect& area) {
  const layout::Rect& bounds = scene_.diagram->layout.bounds;
  const QSize room(100, std::min(area.height() / 3, 220));
  const QSize map =
      QSize(bounds.width(), bounds.height()).scaled(room, Qt::KeepAspectRatio).expandedTo({56, 44});
  setGeometry({area.bottomRight() - QPoint(map.width() + 9, map.height() + 9), map});
}

Camera Minimap::camera() const {
  return Camera::fitting(scene_.diagram->layout.bounds, size(), 7, 0.12);
}

void Minimap::paintEvent(QPaintEvent*) {
  if (!scene_.diagram) return;
  const Theme& colours = theme();
  const QRectF frame = QRectF(rect()).adjusted(0.5, 0.5, -0.5, -0.5);
  if (picture_.size() != size() * devicePixelRatioF()) {
    picture_ = QPixmap(size() * devicePixelRatioF());
    picture_.setDevicePixelRatio(devicePixelRatioF());
    picture_.fill(Qt::transparent);
    QPainter painter(&picture_);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(colours.border);
    painter.setBrush(colours.surface);
    painter.drawRoundedRect(frame, 5, 5);
    paint_overview(painter, scene_, camera(), colours);
  }
  QPainter painter(this);
  painter.drawPixmap(0, 0, picture_);
  QRectF seen = camera().to_view(view_.to_diagram(QRectF({}, view_.viewport)));
  seen.setHeight(std::max(seen.height(), 3.0));
  seen.setWidth(std::max(seen.width(), 3.0));
  QColor wash = colours.accent;
  wash.setAlpha(28);
  painter.setPen(colours.accent);
  painter.setBrush(wash);
  painter.drawRect(seen.intersected(frame.adjusted(2, 2, -3, -3)).toRect());
}

void Minimap::mousePressEvent(QMouseEvent* event) { mouseMoveEvent(event); }

void Minimap::mouseMoveEvent(QMouseEvent* event) {
  if (scene_.diagram) Q_EMIT centre_requested(camera().to_diagram(event->position()));
}

}  // namespace ql::ui
