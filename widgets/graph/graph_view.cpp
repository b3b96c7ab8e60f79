#include "widgets/graph/graph_view.h"

#include <QApplication>
#include <QKeyEvent>
#include <QPainter>
#include <QToolTip>

#include "widgets/common/wording.h"
#include "widgets/graph/minimap.h"
#include "widgets/graph/painting.h"
#include "widgets/graph/walking.h"

namespace ql::ui {
namespace {

constexpr double kViewMargin = 20;
constexpr double kReadableZoom = 0.85;
constexpr double kMostZoom = 3;
constexpr double kWheelNotch = 120;

}  // namespace

GraphView::GraphView(QWidget* parent)
    : QWidget(parent), minimap_(new Minimap(scene_, camera_, this)) {
  setObjectName("graph");
  setAccessibleName("Graph");
  setFocusPolicy(Qt::StrongFocus);
  setMouseTracking(true);
  setAttribute(Qt::WA_OpaquePaintEvent);
  setMinimumSize(280, 180);
  minimap_->hide();
  connect(minimap_, &Minimap::centre_requested, this, &GraphView::centre_on);
}

void GraphView::show_diagram(std::shared_ptr<const layout::Diagram> diagram,
                             std::shared_ptr<const Overlay> overlay) {
  const auto before = std::exchange(scene_.diagram, std::move(diagram));
  scene_.overlay = std::move(overlay);
  scene_.colour_nodes();
  if (before != scene_.diagram) {
    hovered_ = {};
    scene_.highlighted.clear();
    camera_.least_zoom_x = whole_view().least_zoom_x;
    if (before && before->request.subgraph == scene_.diagram->request.subgraph) {
      keep_place(*before);
    } else {
      show_top();
    }
    if (!before || before->request.model != scene_.diagram->request.model ||
        before->request.subgraph != scene_.diagram->request.subgraph) {
      selection_ = {scene_.diagram->request.subgraph};
    }
  }
  mark_selection();
}

void GraphView::clear() {
  scene_ = {};
  selection_ = {};
  minimap_->hide();
  update();
}

void GraphView::set_selection(const Selection& selection) {
  if (!scene_.diagram || selection.subgraph != scene_.diagram->request.subgraph) return;
  selection_ = selection;
  mark_selection();
}

void GraphView::set_highlight(const std::vector<OpId>& ops) {
  if (!scene_.diagram || (ops.empty() && scene_.highlighted.empty())) return;
  scene_.highlighted = scene_.nodes_of(ops);
  minimap_->redraw();
  update();
}

void GraphView::set_trace(Trace trace) {
  trace_ = trace;
  if (scene_.diagram) mark_selection();
}

void GraphView::mark_selection() {
  const layout::Diagram& diagram = *scene_.diagram;
  scene_.selected = scene_.nodes_of(selection_.ops);
  scene_.selected_tensors = selection_.tensors();
  scene_.traced.clear();
  if (trace_ != Trace::kNone) {
    const bool upwards = trace_ == Trace::kAncestors;
    std::vector<layout::NodeId> start;
    for (const OpId op : selection_.ops) start.push_back(diagram.node_of[op]);
    for (const auto& edge : diagram.edges) {
      if (edge.tensor == selection_.tensor) start.push_back(upwards ? edge.from : edge.to);
    }
    if (!start.empty()) scene_.traced = diagram.trace(start, upwards);
  }
  minimap_->redraw();
  update();
}

Camera GraphView::whole_view() const {
  return Camera::fitting(scene_.diagram->layout.bounds, size(), kViewMargin, 1);
}

void GraphView::show_top() {
  const layout::Layout& layout = scene_.diagram->layout;
  camera_ = whole_view();
  if (camera_.zoom < kReadableZoom) {
    const double across = (width() - 2 * kViewMargin) / layout.bounds.width();
    camera_.zoom = std::clamp(across, kReadableZoom, 1.0);

    const auto first = std::ranges::min_element(layout.boxes, {}, &layout::Rect::top);
    camera_.centre = {static_cast<double>(first->centre_x()),
                      layout.bounds.top + (height() / 2.0 - kViewMargin) / camera_.zoom};
  }
  centre_on(camera_.centre);
  untouched_ = true;
}

void GraphView::keep_place(const layout::Diagram& before) {
  const layout::Diagram& after = *scene_.diagram;
  // Two models of one document meet in the opened file's indices.
  const auto original = [](const layout::Diagram& diagram, OpId op) {
    const OpId origin = diagram.subgraph().ops[op].origin;
    return origin.valid() ? origin : op;
  };
  OpId anchor;
  double least = std::numeric_limits<double>::max();
  for (const OpId op : before.node_of.ids()) {
    const QRectF box = camera_.to_view(before.box(before.node_of[op]));
    double distance = (box.center() - QRectF(rect()).center()).manhattanLength();
    if (selection_.contains(op) && box.intersects(rect())) distance = -1;
    if (distance >= least) continue;
    least = distance;
    anchor = op;
  }
  for (const OpId op : after.node_of.ids()) {
    if (!anchor.valid() || original(after, op) != original(before, anchor)) continue;
    const layout::Rect& was = before.box(before.node_of[anchor]);
    const layout::Rect& now = after.box(after.node_of[op]);
    camera_.centre += QPointF(now.centre_x() - was.centre_x(), now.top - was.top);
    break;
  }
  centre_on(camera_.centre);
}

void GraphView::centre_on(QPointF point) {
  // Some of the graph always stays in view.
  const QRectF bounds = to_qt(scene_.diagram->layout.bounds);
  const double slack_x = 0.4 * width() / camera_.zoom_x();
  const double slack_y = 0.4 * height() / camera_.zoom;
  camera_.centre = {std::clamp(point.x(), bounds.left() - slack_x, bounds.right() + slack_x),
                    std::clamp(point.y(), bounds.top() - slack_y, bounds.bottom() + slack_y)};
  untouched_ = false;
  const QRectF all = camera_.to_view(scene_.diagram->layout.bounds);
  minimap_->fit_into(rect());
  minimap_->setVisible(!all.isEmpty() && !QRectF(rect()).contains(all));
  update();
}

void GraphView::reveal_selection() {
  if (!scene_.diagram || selection_.empty()) return;
  const layout::Diagram& diagram = *scene_.diagram;
  const std::optional<layout::Rect> place =
      selection_.tensor.valid() ? diagram.place_of(selection_.tensor)
                                : diagram.box(diagram.node_of[selection_.ops.front()]);
  if (!place) return;
  if (camera_.zoom < 0.5) {
    camera_.zoom = kReadableZoom;
  } else if (QRectF(rect()).adjusted(0, 10, 0, -10).contains(camera_.to_view(*place))) {
    return;
  }
  const QRectF bounds = to_qt(diagram.layout.bounds);
  const bool fits_across = bounds.width() * camera_.zoom < width();
  centre_on({(fits_across ? bounds : to_qt(*place)).center().x(), to_qt(*place).center().y()});
}

void GraphView::fit() {
  if (!scene_.diagram) return;
  camera_ = whole_view();
  centre_on(camera_.centre);
}

void GraphView::zoom_by(double factor) { zoom_at(QRectF(rect()).center(), factor); }

void GraphView::zoom_at(QPointF pixel, double factor) {
  if (!scene_.diagram) return;
  const QPointF fixed = camera_.to_diagram(pixel);
  camera_.zoom = std::clamp(camera_.zoom * factor, whole_view().zoom / 1.5, kMostZoom);
  centre_on(camera_.centre + fixed - camera_.to_diagram(pixel));
}

Hit GraphView::hit_at(QPointF pixel) const {
  if (!scene_.diagram) return {};
  Hit hit = hit_test(scene_, camera_.to_diagram(pixel), std::min(7 / camera_.zoom, 40.0));
  // Rows that are too small to be drawn cannot be aimed at.
  if (camera_.zoom < 0.5 && hit.node.valid()) hit.tensor = scene_.diagram->nodes[hit.node].tensor;
  return hit;
}

void GraphView::click(const Hit& hit, bool toggling) {
  const SubgraphId subgraph = scene_.diagram->request.subgraph;
  const bool on_op = hit.node.valid() && !scene_.diagram->nodes[hit.node].tensor.valid();
  if (toggling && on_op) {
    const std::vector<OpId> clicked = selection_of(*scene_.diagram, hit.node).ops;
    std::vector<OpId> ops;
    std::ranges::set_symmetric_difference(selection_.ops, clicked, std::back_inserter(ops));
    Q_EMIT selection_requested({subgraph, ops});
  } else if (toggling && hit.tensor.valid()) {
    std::vector<TensorId> tensors = selection_.tensors();
    if (std::erase(tensors, hit.tensor) == 0) tensors.push_back(hit.tensor);
    Q_EMIT selection_requested(Selection::of(subgraph, tensors));
  } else if (hit.tensor.valid()) {
    Q_EMIT selection_requested(Selection::of({subgraph, hit.tensor}));
  } else if (!toggling) {
    Q_EMIT selection_requested(on_op ? selection_of(*scene_.diagram, hit.node)
                                     : Selection{subgraph});
  }
}

void GraphView::select_band(const QRectF& pixels, bool adding) {
  std::vector<OpId> ops = adding ? selection_.ops : std::vector<OpId>();
  for (const int32_t node : scene_.diagram->node_index.find(camera_.to_diagram(pixels))) {
    const Selection inside = selection_of(*scene_.diagram, layout::NodeId(node));
    ops.insert(ops.end(), inside.ops.begin(), inside.ops.end());
  }
  Q_EMIT selection_requested(Selection::of(scene_.diagram->request.subgraph, std::move(ops)));
}

QString GraphView::tooltip(const Hit& hit) const {
  if (hit == Hit()) return {};
  const Subgraph& subgraph = scene_.diagram->subgraph();
  if (hit.tensor.valid()) {
    return tensor_title(subgraph, hit.tensor) + '\n' + shape_text(subgraph.tensors[hit.tensor]);
  }
  const layout::Diagram::Node& node = scene_.diagram->nodes[hit.node];
  if (node.scope.valid()) {
    return shown(scene_.diagram->scopes[node.scope].path) + "\nDouble-click to unfold";
  }
  return shown(op_label(subgraph, node.op)) + '\n' + brief(layout::op_name(subgraph, node.op), 200);
}

bool GraphView::event(QEvent* event) {
  if (event->type() == QEvent::ToolTip) {
    const auto* help = static_cast<QHelpEvent*>(event);
    QToolTip::showText(help->globalPos(), plain_tooltip(tooltip(hit_at(help->pos()))), this);
    return true;
  }
  if (event->type() == QEvent::NativeGesture) {
    const auto* gesture = static_cast<QNativeGestureEvent*>(event);
    if (gesture->gestureType() == Qt::ZoomNativeGesture) {
      zoom_at(gesture->position(), 1 + gesture->value());
      return true;
    }
  }
  if (event->type() == QEvent::Leave && std::exchange(hovered_, {}) != Hit()) update();
  if (event->type() == QEvent::PaletteChange) minimap_->redraw();
  return QWidget::event(event);
}

void GraphView::paintEvent(QPaintEvent*) {
  QPainter painter(this);
  const Theme& colours = theme();
  painter.fillRect(rect(), colours.canvas);
  if (!scene_.diagram) return;
  paint_scene(painter, scene_, camera_, colours, hovered_);
  paint_legend(painter, scene_.overlay->colouring, QPointF(10, height() - 11), colours);
  if (drag_ && drag_->band && drag_->moved) {
    QColor wash = colours.accent;
    wash.setAlpha(30);
    painter.setPen(colours.accent);
    painter.setBrush(wash);
    painter.drawRect(QRectF(drag_->start, drag_->now));
  }
}

void GraphView::resizeEvent(QResizeEvent*) {
  camera_.viewport = size();
  if (!scene_.diagram) return;
  camera_.least_zoom_x = whole_view().least_zoom_x;
  untouched_ ? show_top() : centre_on(camera_.centre);
}

void GraphView::mousePressEvent(QMouseEvent* event) {
  if (!scene_.diagram) return;
  if (event->button() == Qt::RightButton) {
    // A menu on something already selected is about the whole selection.
    const Hit hit = hit_at(event->position());
    if (hit != Hit() && !scene_.is_selected(hit.tensor) &&
        !(scene_.selected.contains(hit.node) && scene_.selected[hit.node])) {
      click({hit.node, hit.node.valid() ? scene_.diagram->nodes[hit.node].tensor : hit.tensor},
            false);
    }
    return;
  }
  const bool band = event->button() == Qt::LeftButton &&
                    event->modifiers().testAnyFlags(Qt::ShiftModifier | Qt::ControlModifier);
  drag_ = {event->position(), event->position(), band};
}

void GraphView::mouseMoveEvent(QMouseEvent* event) {
  if (!drag_ || !scene_.diagram) {
    const Hit hit = hit_at(event->position());
    setCursor(hit == Hit() ? Qt::ArrowCursor : Qt::PointingHandCursor);
    if (std::exchange(hovered_, hit) != hit) update();
    return;
  }
  const QPointF pixel = event->position();
  drag_->moved |= (pixel - drag_->start).manhattanLength() >= QApplication::startDragDistance();
  if (!drag_->moved) return;
  const QPointF before = std::exchange(drag_->now, pixel);
  if (!drag_->band) {
    setCursor(Qt::ClosedHandCursor);
    centre_on(camera_.centre + camera_.to_diagram(before) - camera_.to_diagram(pixel));
  }
  update();
}

void GraphView::mouseReleaseEvent(QMouseEvent* event) {
  const std::optional<Drag> drag = std::exchange(drag_, std::nullopt);
  if (!drag || !scene_.diagram) return;
  unsetCursor();
  update();
  if (drag->moved && drag->band) {
    select_band({drag->start, drag->now}, event->modifiers().testFlag(Qt::ControlModifier));
  } else if (!drag->moved && event->button() == Qt::LeftButton) {
    click(hit_at(event->position()), drag->band);
  }
}

void GraphView::mouseDoubleClickEvent(QMouseEvent* event) {
  const Hit hit = hit_at(event->position());
  if (hit.node.valid() && event->modifiers() == Qt::NoModifier) {
    click({hit.node, scene_.diagram->nodes[hit.node].tensor}, false);
    Q_EMIT node_activated(hit.node);
  } else {
    mousePressEvent(event);
  }
}

void GraphView::wheelEvent(QWheelEvent* event) {
  if (!scene_.diagram) return;
  if (event->modifiers().testFlag(Qt::ControlModifier)) {
    zoom_at(event->position(), std::pow(1.2, event->angleDelta().y() / kWheelNotch));
    return;
  }
  QPointF pixels = event->pixelDelta().isNull() ? event->angleDelta() * 0.75 : event->pixelDelta();
  if (event->modifiers().testFlag(Qt::ShiftModifier)) pixels = pixels.transposed();
  centre_on(camera_.to_diagram(QRectF(rect()).center() - pixels));
}

void GraphView::keyPressEvent(QKeyEvent* event) {
  if (!scene_.diagram) return;
  const layout::Diagram& diagram = *scene_.diagram;
  const QPointF page(0, 0.8 * height() / camera_.zoom);
  switch (const auto key = static_cast<Qt::Key>(event->key())) {
    case Qt::Key_Up:
    case Qt::Key_Down:
    case Qt::Key_Left:
    case Qt::Key_Right:
      Q_EMIT selection_requested(walk(diagram, selection_, key));
      reveal_selection();
      break;
    case Qt::Key_Return:
      if (!selection_.ops.empty()) Q_EMIT node_activated(diagram.node_of[selection_.ops.front()]);
      break;
    case Qt::Key_Escape: Q_EMIT selection_requested({diagram.request.subgraph}); break;
    case Qt::Key_Space: fit(); break;
    case Qt::Key_Home: show_top(); break;
    case Qt::Key_End:
      centre_on({camera_.centre.x(), diagram.layout.bounds.bottom - page.y() / 2});
      break;
    case Qt::Key_PageUp: centre_on(camera_.centre - page); break;
    case Qt::Key_PageDown: centre_on(camera_.centre + page); break;
    default: QWidget::keyPressEvent(event);
  }
}

}  // namespace ql::ui
