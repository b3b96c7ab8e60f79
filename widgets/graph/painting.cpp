#include "widgets/graph/painting.h"

#include <QPainter>
#include <QPainterPath>

#include "core/support/text.h"
#include "widgets/common/op_facts.h"
#include "widgets/common/wording.h"

namespace ql::ui {
namespace {

using layout::Diagram;
using layout::NodeId;

constexpr double kShapesZoom = 0.3;
constexpr double kSmallTextZoom = 0.5;
constexpr double kCorner = 5;
constexpr double kInset = 10;
constexpr double kLabelWidth = 190;

QFont graph_font(int pixels, bool bold) {
  QFont font;
  font.setPixelSize(pixels);
  font.setBold(bold);
  // Hinted text would change its width with the zoom.
  font.setHintingPreference(QFont::PreferNoHinting);
  return font;
}

class DetailPainter {
 public:
  DetailPainter(QPainter& painter, const Scene& scene, const Camera& camera, const Theme& colours,
                const Hit& hovered)
      : painter_(painter),
        scene_(scene),
        diagram_(*scene.diagram),
        subgraph_(diagram_.subgraph()),
        colours_(colours),
        hovered_(hovered),
        zoom_(camera.zoom),
        area_(camera.to_diagram(
            QRectF({}, camera.viewport).adjusted(-kLabelWidth * zoom_, -30, 40 * zoom_, 30))) {}

  void paint() {
    for (const int32_t index : diagram_.frame_index.find(area_))
      paint_frame(diagram_.frames[index]);
    std::vector<int32_t> strokes = diagram_.stroke_index.find(area_);
    std::stable_partition(strokes.begin(), strokes.end(), [&](int32_t index) {
      return !stands_out(TensorId(diagram_.layout.strokes[index].net));
    });
    for (const int32_t index : strokes) paint_stroke(diagram_.layout.strokes[index]);
    painter_.setRenderHint(QPainter::Antialiasing);
    for (const int32_t index : strokes) paint_line_ends(diagram_.layout.strokes[index]);
    for (const int32_t index : diagram_.node_index.find(area_)) paint_node(NodeId(index));
  }

 private:
  bool stands_out(TensorId tensor) const {
    return tensor.valid() && (scene_.is_selected(tensor) || tensor == hovered_.tensor);
  }

  void paint_frame(const Diagram::Frame& frame) {
    // Cut to what is in view, since a frame can be as long as the graph.
    const QRectF box = to_qt(frame.box) & to_qt(area_).adjusted(-99, -99, 99, 99);
    painter_.setPen(QPen(colours_.border, 1 / zoom_));
    painter_.setBrush(blend(colours_.line, colours_.canvas, 0.06));
    painter_.drawRect(box);
    if (zoom_ < kSmallTextZoom) return;
    const auto& scope = diagram_.scopes[frame.scope];
    // It ends before the line that enters in the middle.
    text(small_, colours_.faint_text, {frame.box.left + 7.0, frame.box.top + 12.5},
         brief(diagram_.scopes.within(scope.parent, scope.path)), frame.box.width() / 2.0 - 14,
         Qt::ElideMiddle);
  }

  bool is_faded(const layout::Stroke& stroke) const {
    if (scene_.traced.empty()) return false;
    if (stroke.link >= 0) {
      const Diagram::Edge& edge = diagram_.edges[stroke.link];
      return scene_.faded(edge.from) || scene_.faded(edge.to);
    }
    const OpId producer = diagram_.connectivity.producer(TensorId(stroke.net));
    return producer.valid() && scene_.faded(diagram_.node_of[producer]);
  }

  QColor line_colour(const layout::Stroke& stroke) const {
    if (stands_out(TensorId(stroke.net))) return colours_.accent;
    return is_faded(stroke) ? blend(colours_.line, colours_.canvas, 0.25) : colours_.line;
  }

  void paint_stroke(const layout::Stroke& stroke) {
    // Lines one pixel wide take the rasteriser's fast path.
    const bool bold = scene_.is_selected(TensorId(stroke.net));
    painter_.setPen(QPen(line_colour(stroke), bold ? std::max(2.4, 2 / zoom_) : 1 / zoom_,
                         Qt::SolidLine, Qt::FlatCap));
    painter_.setRenderHint(QPainter::Antialiasing);
    const QPointF from = to_qt(stroke.from);
    const QPointF to = to_qt(stroke.to);
    if (from.x() == to.x() || from.y() == to.y()) {
      const auto clipped = [&](QPointF end) {
        return QPointF(end.x(), std::clamp<double>(end.y(), area_.top, area_.bottom));
      };
      painter_.drawLine(clipped(from), clipped(to));
      return;
    }
    const double middle = (from.y() + to.y()) / 2;
    QPainterPath curve(from);
    curve.cubicTo({from.x(), middle}, {to.x(), middle}, to);
    painter_.setBrush(Qt::NoBrush);
    painter_.drawPath(curve);
  }

  /// The label where a line starts; the arrow and the planned step where it ends.
  void paint_line_ends(const layout::Stroke& stroke) {
    const TensorId tensor(stroke.net);
    const layout::Port& departure = diagram_.layout.departures[stroke.net];
    painter_.setOpacity(is_faded(stroke) ? 0.3 : 1);
    if (stroke.from == departure.at && zoom_ >= kSmallTextZoom) {
      const QString label = shape_text(subgraph_.tensors[tensor]) + "  " +
                            shown(type_name(scene_.overlay->produced_type(tensor)));
      const double room = std::min<double>(departure.room - 10, kLabelWidth);
      text(small_, stands_out(tensor) ? colours_.accent : colours_.faint_text,
           {departure.at.x + 6.0, departure.at.y + 12.5}, label, room);
    }
    if (stroke.link < 0 || stroke.to != diagram_.layout.arrivals[stroke.link].at) return;
    const QPointF tip = to_qt(stroke.to);
    const std::array arrow = {tip, tip + QPointF(-3.5, -7), tip + QPointF(3.5, -7)};
    painter_.setPen(Qt::NoPen);
    painter_.setBrush(stands_out(tensor) ? colours_.accent : colours_.line);
    painter_.drawConvexPolygon(arrow.data(), arrow.size());
    const OperandNote note = scene_.overlay->operand(tensor, diagram_.edges[stroke.link].consumer);
    if (!note.step.isEmpty()) paint_step(step_box(diagram_.layout.arrivals[stroke.link]), note);
  }

  void paint_step(const QRectF& box, const OperandNote& note) {
    const QColor colour = note.costly ? colours_.warning : colours_.faint_text;
    painter_.setPen(QPen(colour, std::min(1.0, 1 / zoom_)));
    painter_.setBrush(blend(colour, colours_.surface, note.costly ? 0.16 : 0.06));
    painter_.drawRoundedRect(box, box.height() / 2, box.height() / 2);
    if (zoom_ < kSmallTextZoom) return;
    const QString label = box.width() > 20 ? note.step : note.step.left(1).toUpper();
    const double width = std::min(small_.metrics.horizontalAdvance(label), box.width() - 4);
    text(small_, colour, {box.center().x() - width / 2, box.center().y() + 3.5}, label, width + 1);
  }

  void paint_node(NodeId id) {
    const Diagram::Node& node = diagram_.nodes[id];
    const QRectF box = to_qt(diagram_.box(id));
    const bool terminal = node.tensor.valid();
    const double corner = terminal ? box.height() / 2 : kCorner;
    const QColor colour = scene_.colour_of(id);
    const QPen outline(blend(colour, colours_.surface, hovered_.node == id ? 1 : 0.7),
                       std::min(1.0, 1 / zoom_));
    painter_.setOpacity(scene_.faded(id) ? 0.25 : 1);
    painter_.setPen(Qt::NoPen);
    if (scene_.highlighted.contains(id) && scene_.highlighted[id]) {
      QColor glow = colours_.warning;
      glow.setAlphaF(0.3F);
      painter_.setBrush(glow);
      painter_.drawRoundedRect(box.adjusted(-4, -4, 4, 4), corner + 3, corner + 3);
    }
    painter_.setPen(outline);
    painter_.setBrush(blend(colour, colours_.surface, terminal ? 0.1 : 0.24));
    if (node.kind == Diagram::Node::kGroup) {
      painter_.drawRoundedRect(box.translated(4, -4), corner, corner);
    }
    painter_.drawRoundedRect(box, corner, corner);
    if (box.height() > Diagram::kHeaderHeight) {
      painter_.fillRect(box.adjusted(1.5, Diagram::kHeaderHeight, -1.5, -1.5), colours_.surface);
    }
    if (terminal) paint_terminal(node, box);
    if (node.kind == Diagram::Node::kGroup) paint_group(node, box);
    if (node.kind == Diagram::Node::kOp) paint_op(id, box);
    if ((scene_.selected.contains(id) && scene_.selected[id]) ||
        (terminal && scene_.is_selected(node.tensor))) {
      painter_.setPen(QPen(colours_.accent, std::max(2.2, 1 / zoom_)));
      painter_.setBrush(Qt::NoBrush);
      painter_.drawRoundedRect(box, corner, corner);
    }
  }

  void paint_terminal(const Diagram::Node& node, const QRectF& box) {
    const QPointF start = box.topLeft() + QPointF(kInset + 3, 18);
    const double used = 7 + text(small_, colours_.faint_text, start,
                                 node.kind == Diagram::Node::kInput ? "input" : "output", 60);
    text(title_, colours_.text, start + QPointF(used, 0), tensor_title(subgraph_, node.tensor),
         box.width() - used - 2 * kInset - 4, Qt::ElideLeft);
  }

  void paint_group(const Diagram::Node& node, const QRectF& box) {
    const auto& scope = diagram_.scopes[node.scope];
    const double room = box.width() - 2 * kInset;
    text(title_, colours_.text, box.topLeft() + QPointF(kInset, 18), brief(scope.path), room,
         Qt::ElideLeft);
    text(small_, colours_.faint_text, box.bottomLeft() + QPointF(kInset, -7.5),
         shown(count_of(scope.op_count, "op") + ", " + format_bytes(scope.constant_bytes)), room);
  }

  void paint_op(NodeId id, const QRectF& box) {
    const OpId op = diagram_.nodes[id].op;
    const QPointF start = box.topLeft() + QPointF(kInset, 18);
    double room = box.width() - 2 * kInset;
    const bool small_text = zoom_ >= kSmallTextZoom;
    if (small_text) {
      room -= 6 + text_ending_at(colours_.text, {box.right() - kInset, start.y()},
                                 scene_.overlay->badge(op));
    }
    const double used =
        5 + text(title_, colours_.text, start, shown(subgraph_.ops[op].type_name(), 80), room);
    if (!small_text) return;
    const QString index = '#' + QString::number(op.value);
    if (small_.metrics.horizontalAdvance(index) <= room - used) {
      text(small_, colours_.faint_text, start + QPointF(used, 0), index, room);
    }
    const auto rows = diagram_.rows_of(id);
    for (int32_t row = 0; row < std::ssize(rows); ++row) {
      paint_row(op, rows[row], to_qt(diagram_.row_box(id, row)));
    }
  }

  void paint_row(OpId op, const Diagram::Row& row, const QRectF& box) {
    const bool selected = scene_.is_selected(row.tensor) || scene_.is_selected(row.stored);
    if (selected || stands_out(row.tensor)) {
      painter_.fillRect(box.adjusted(1.5, 0, -1.5, 0),
                        blend(colours_.accent, colours_.surface, selected ? 0.25 : 0.1));
    }
    const OperandNote note = scene_.overlay->operand(row.tensor, {op, row.operand});
    const double baseline = box.top() + 12.5;
    double right = box.right() - kInset;
    right -=
        6 + text_ending_at(colours_.faint_text, {right, baseline}, shown(type_name(note.type)));
    if (!note.step.isEmpty()) {
      const double width = small_.metrics.horizontalAdvance(note.step) + 12;
      paint_step({right - width, box.top() + 2, width, box.height() - 4}, note);
      right -= width + 4;
    }
    double left = box.left() + kInset;
    left += std::max(48.0, 6 + text(small_, colours_.faint_text, {left, baseline},
                                    operand_name(subgraph_, op, row.operand), 70));
    text(small_, colours_.text, {left, baseline}, shape_text(subgraph_.tensors[row.tensor]),
         right - left);
  }

  struct Lettering {
    QFont font;
    QFontMetricsF metrics{font};
  };

  /// Returns the width drawn.
  double text(const Lettering& lettering, const QColor& colour, QPointF start, QString words,
              double room, Qt::TextElideMode cut = Qt::ElideRight) {
    double width = lettering.metrics.horizontalAdvance(words);
    if (width > room) {
      words = lettering.metrics.elidedText(words, cut, room);
      width = room;
    }
    painter_.setFont(lettering.font);
    painter_.setPen(colour);
    painter_.drawText(start, words);
    return width;
  }

  double text_ending_at(const QColor& colour, QPointF end, const QString& words) {
    if (words.isEmpty()) return 0;
    const double width = small_.metrics.horizontalAdvance(words);
    return text(small_, colour, end - QPointF(width, 0), words, width);
  }

  QPainter& painter_;
  const Scene& scene_;
  const Diagram& diagram_;
  const Subgraph& subgraph_;
  const Theme& colours_;
  const Hit& hovered_;
  const double zoom_;
  const layout::Rect area_;
  const Lettering title_{graph_font(11, true)};
  const Lettering small_{graph_font(10, false)};
};

}  // namespace

void paint_scene(QPainter& painter, const Scene& scene, const Camera& camera, const Theme& colours,
                 const Hit& hovered) {
  painter.save();
  if (camera.zoom < kShapesZoom) {
    paint_overview(painter, scene, camera, colours);
  } else {
    // Half a pixel, so that at full size a line fills one row of pixels and not half of two.
    const QPointF origin = camera.to_view(QPointF());
    painter.translate(std::round(origin.x()) + 0.5, std::round(origin.y()) + 0.5);
    painter.scale(camera.zoom, camera.zoom);
    DetailPainter(painter, scene, camera, colours, hovered).paint();
  }
  painter.restore();
}

}  // namespace ql::ui
