#include "widgets/graph/walking.h"

namespace ql::ui {
namespace {

using layout::Diagram;
using layout::NodeId;

/// Of the edges that `wanted` accepts, the one with the least sideways travel.
template <class Wanted>
const Diagram::Edge* straightest(const Diagram& diagram, Wanted wanted) {
  const auto detour = [&](const Diagram::Edge& edge) {
    const layout::Rect& from = diagram.box(edge.from);
    const layout::Rect& to = diagram.box(edge.to);
    return std::pair(std::abs(from.centre_x() - to.centre_x()), to.top - from.top);
  };
  const Diagram::Edge* best = nullptr;
  for (const Diagram::Edge& edge : diagram.edges) {
    if (wanted(edge) && (!best || detour(edge) < detour(*best))) best = &edge;
  }
  return best;
}

NodeId beside(const Diagram& diagram, NodeId node, int direction) {
  const layout::Rect& box = diagram.box(node);
  const layout::Rect& bounds = diagram.layout.bounds;
  NodeId nearest = node;
  int32_t least = std::numeric_limits<int32_t>::max();
  for (const int32_t index :
       diagram.node_index.find({bounds.left, box.top, bounds.right, box.top})) {
    const int32_t distance = (diagram.layout.boxes[index].centre_x() - box.centre_x()) * direction;
    if (distance <= 0 || distance >= least) continue;
    least = distance;
    nearest = NodeId(index);
  }
  return nearest;
}

Selection walk_from_tensor(const Diagram& diagram, const Selection& from, Qt::Key arrow) {
  const Diagram::Edge* edge =
      straightest(diagram, [&](const Diagram::Edge& e) { return e.tensor == from.tensor; });
  if (edge && arrow == Qt::Key_Up) return selection_of(diagram, edge->from);
  if (edge && arrow == Qt::Key_Down) return selection_of(diagram, edge->to);
  const auto uses = diagram.connectivity.consumers(from.tensor);
  if (uses.empty()) return from;
  const ConsumerOperand use = edge ? edge->consumer : uses.front();
  if (use.is_graph_output()) return from;
  if (arrow == Qt::Key_Up || arrow == Qt::Key_Down) return Selection::of({from.subgraph, use.op});
  const TensorId next =
      diagram.subgraph().ops[use.op].input(use.operand + (arrow == Qt::Key_Left ? -1 : 1));
  return next.valid() ? Selection::of({from.subgraph, next}) : from;
}

}  // namespace

Selection selection_of(const Diagram& diagram, NodeId id) {
  const Diagram::Node& node = diagram.nodes[id];
  const SubgraphId subgraph = diagram.request.subgraph;
  if (node.tensor.valid()) return Selection::of({subgraph, node.tensor});
  if (node.op.valid()) return Selection::of({subgraph, node.op});
  return Selection::of(subgraph, diagram.scopes.all_ops(node.scope));
}

Selection walk(const Diagram& diagram, const Selection& from, Qt::Key arrow) {
  if (diagram.nodes.empty()) return from;
  if (from.empty()) return selection_of(diagram, NodeId(0));
  if (from.tensor.valid()) return walk_from_tensor(diagram, from, arrow);
  const NodeId node = diagram.node_of[from.ops.back()];
  if (arrow == Qt::Key_Left || arrow == Qt::Key_Right) {
    return selection_of(diagram, beside(diagram, node, arrow == Qt::Key_Left ? -1 : 1));
  }
  const Diagram::Edge* edge = straightest(diagram, [&](const Diagram::Edge& e) {
    return (arrow == Qt::Key_Up ? e.to : e.from) == node;
  });
  return edge ? Selection::of({from.subgraph, edge->tensor}) : from;
}

}  // namespace ql::ui
