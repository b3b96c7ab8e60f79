#include "core/layout/diagram.h"

#include "core/layout/frames.h"

#include "core/layout/phases.h"

namespace ql::layout {
namespace {

constexpr int32_t kOpWidth = 200;
constexpr int32_t kWidestBox = 340;
constexpr int32_t kRowPadding = 4;
/// Of a capital in a box's title, and of the margins, the index and the badge around the title.
constexpr int32_t kLetterWidth = 9;
constexpr int32_t kTitleSurround = 112;

int32_t width_for(size_t letters) {
  const auto needed = static_cast<int32_t>(std::min<size_t>(letters, 100)) * kLetterWidth;
  return std::clamp((needed + kTitleSurround) / 2 * 2, kOpWidth, kWidestBox);
}

/// Turns a subgraph into nodes, rows and edges, and into the graph to lay out.
class DiagramBuilder {
 public:
  explicit DiagramBuilder(Diagram& diagram)
      : diagram_(diagram),
        subgraph_(diagram.subgraph()),
        stored_(subgraph_.tensors.size()),
        source_(subgraph_.tensors.size()) {
    diagram_.node_of.resize(subgraph_.ops.size());
    diagram_.has_line.resize(subgraph_.tensors.size());
  }

  Graph build() {
    for (const TensorId input : subgraph_.inputs) {
      if (input.valid()) source_[input] = add_terminal(Diagram::Node::kInput, input);
    }
    const std::vector<OpId> hidden = add_ops();
    for (const OpId op : subgraph_.ops.ids()) {
      if (diagram_.node_of[op].valid()) connect_inputs(op);
    }
    for (int32_t i = 0; i < std::ssize(subgraph_.outputs); ++i) {
      const TensorId output = subgraph_.outputs[i];
      if (output.valid())
        connect(output, {OpId(), i}, add_terminal(Diagram::Node::kOutput, output));
    }
    for (auto op = hidden.rbegin(); op != hidden.rend(); ++op) {
      const auto users = diagram_.connectivity.consumers(subgraph_.ops[*op].outputs.front());
      diagram_.node_of[*op] = diagram_.node_of[users.front().op];
    }
    return std::move(graph_);
  }

 private:
  NodeId add_node(Diagram::Node node, Size size) {
    graph_.boxes.push_back(size);
    return diagram_.nodes.add(node);
  }

  NodeId add_terminal(Diagram::Node::Kind kind, TensorId tensor) {
    return add_node({.kind = kind, .tensor = tensor}, {kOpWidth, Diagram::kHeaderHeight});
  }

  /// Whether it only unpacks a constant for later ops. If so, notes what its output is stored as.
  bool hide_if_unpacking(OpId id) {
    const Op& op = subgraph_.ops[id];
    if (op.code != OpCode::DEQUANTIZE && op.code != OpCode::DENSIFY) return false;
    const TensorId input = op.input(0);
    if (!input.valid() || op.outputs.size() != 1 || !op.outputs.front().valid()) return false;
    const TensorId stored = stored_[input].valid() ? stored_[input] : input;
    const auto users = diagram_.connectivity.consumers(op.outputs.front());
    if (!diagram_.request.model->is_constant(subgraph_.tensors[stored]) || users.empty() ||
        users.back().is_graph_output() || users.front().op <= id) {
      return false;
    }
    stored_[op.outputs.front()] = stored;
    return true;
  }

  /// Returns the ops that got no node.
  std::vector<OpId> add_ops() {
    const Scopes& scopes = diagram_.scopes;
    IdVector<ScopeId, ScopeId> outermost_fold(scopes.size());
    for (const ScopeId scope : scopes.ids()) {
      if (scope == Scopes::kRoot) continue;
      const ScopeId outer = outermost_fold[scopes[scope].parent];
      const bool folds_here =
          !outer.valid() && diagram_.request.folded.contains(scopes[scope].path);
      outermost_fold[scope] = folds_here ? scope : outer;
    }
    IdVector<ScopeId, NodeId> groups(scopes.size());
    std::vector<OpId> hidden;
    for (const OpId id : subgraph_.ops.ids()) {
      if (diagram_.request.hide_unpacking && hide_if_unpacking(id)) {
        hidden.push_back(id);
        continue;
      }
      const ScopeId fold = outermost_fold[scopes.of(id)];
      if (fold.valid() && !groups[fold].valid()) {
        groups[fold] = add_node({.kind = Diagram::Node::kGroup, .scope = fold},
                                {kOpWidth + 40, Diagram::kHeaderHeight + Diagram::kRowHeight + 4});
      }
      const Op& op = subgraph_.ops[id];
      diagram_.node_of[id] =
          fold.valid()
              ? groups[fold]
              : add_node({.op = id}, {width_for(op.type_name().size()), Diagram::kHeaderHeight});
      for (const TensorId output : op.outputs) {
        if (output.valid()) source_[output] = diagram_.node_of[id];
      }
    }
    return hidden;
  }

  void connect_inputs(OpId op) {
    const NodeId id = diagram_.node_of[op];
    Diagram::Node& node = diagram_.nodes[id];
    const std::vector<TensorId>& inputs = subgraph_.ops[op].inputs;
    node.first_row = static_cast<int32_t>(diagram_.rows.size());
    for (int32_t operand = 0; operand < std::ssize(inputs); ++operand) {
      const TensorId input = inputs[operand];
      if (!input.valid()) continue;
      if (source_[input].valid()) {
        connect(input, {op, operand}, id);
      } else if (node.kind == Diagram::Node::kOp && node.row_count < Diagram::kMostRows) {
        diagram_.rows.push_back({operand, input, stored_[input]});
        Size& size = graph_.boxes[id.value];
        size.height += Diagram::kRowHeight + (node.row_count++ == 0 ? kRowPadding : 0);
        size.width = std::max(size.width, kOpWidth + 40);
      }
    }
  }

  void connect(TensorId tensor, ConsumerOperand consumer, NodeId to) {
    const NodeId from = source_[tensor];
    if (!from.valid() || from == to) return;
    // A group takes each tensor once, however many of its ops read it.
    const bool group = diagram_.nodes[to].kind == Diagram::Node::kGroup;
    if (group && !group_inputs_.emplace(tensor, to).second) return;
    diagram_.has_line[tensor] = true;
    diagram_.edges.push_back({tensor, consumer, from, to});
    graph_.links.push_back({tensor.value, from.value, to.value});
  }

  Diagram& diagram_;
  const Subgraph& subgraph_;
  IdVector<TensorId, TensorId> stored_;
  IdVector<TensorId, NodeId> source_;
  std::set<std::pair<TensorId, NodeId>> group_inputs_;
  Graph graph_;
};

}  // namespace

Diagram::Diagram(DiagramRequest wanted, const Progress& progress)
    : request(std::move(wanted)),
      connectivity(subgraph()),
      scopes(*request.model, request.subgraph) {
  layout = lay_out(DiagramBuilder(*this).build(), progress);
  node_index = SpatialIndex(layout.boxes);
  std::vector<Rect> extents;
  extents.reserve(layout.strokes.size());
  for (const Stroke& stroke : layout.strokes) {
    extents.push_back(Rect::spanning(stroke.from, stroke.to));
  }
  stroke_index = SpatialIndex(extents);
  frames = frames_of(*this);
  extents.clear();
  for (const Frame& frame : frames) extents.push_back(frame.box);
  frame_index = SpatialIndex(extents);
}

Rect Diagram::row_box(NodeId node, int32_t row) const {
  const int32_t top = box(node).top + kHeaderHeight + kRowPadding / 2 + row * kRowHeight;
  return {box(node).left, top, box(node).right, top + kRowHeight};
}

std::optional<Rect> Diagram::place_of(TensorId tensor) const {
  if (has_line[tensor]) {
    const Point start = layout.departures[tensor.value].at;
    return Rect{start.x - kOpWidth / 2, start.y - kHeaderHeight, start.x + kOpWidth / 2,
                start.y + kDepartureRun + 2 * kArrivalRun};
  }
  for (const ConsumerOperand& use : connectivity.consumers(tensor)) {
    if (use.op.valid()) return box(node_of[use.op]);
  }
  const OpId producer = connectivity.producer(tensor);
  return producer.valid() ? std::optional(box(node_of[producer])) : std::nullopt;
}

IdVector<NodeId, bool> Diagram::trace(const std::vector<NodeId>& start, bool upwards) const {
  const Groups onward(nodes.size(), edges.size(),
                      [&](size_t i) { return (upwards ? edges[i].to : edges[i].from).value; });
  IdVector<NodeId, bool> reached(nodes.size());
  for (std::vector<NodeId> open = start; !open.empty();) {
    const NodeId node = open.back();
    open.pop_back();
    if (reached[node]) continue;
    reached[node] = true;
    for (const int32_t i : onward[node.value])
      open.push_back(upwards ? edges[i].from : edges[i].to);
  }
  return reached;
}

}  // namespace ql::layout
