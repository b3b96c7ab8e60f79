#include "core/layout/frames.h"

namespace ql::layout {
namespace {

constexpr int32_t kFrameSide = 10;
/// Room for the scope's name above, and for a line's label below.
constexpr int32_t kFrameTop = 18;
constexpr int32_t kFrameBottom = 17;
/// A frame around more of the graph than this would tell nothing.
constexpr double kLargestFramedShare = 0.8;
/// Scopes that are woven into each other each span most of the graph, so trying them is rationed.
constexpr int64_t kFrameLooksPerNode = 32;

struct ScopeExtent {
  Rect box;
  int64_t nodes = 0;

  void include(const ScopeExtent& more) {
    if (more.nodes > 0) box = nodes == 0 ? more.box : box.united(more.box);
    nodes += more.nodes;
  }
};

IdVector<ScopeId, ScopeExtent> scope_extents(const Diagram& diagram) {
  const Scopes& scopes = diagram.scopes;
  IdVector<ScopeId, ScopeExtent> extents(scopes.size());
  for (const NodeId id : diagram.nodes.ids()) {
    const Diagram::Node& node = diagram.nodes[id];
    if (node.op.valid()) extents[scopes.of(node.op)].include({diagram.box(id), 1});
    if (node.scope.valid()) extents[node.scope].include({diagram.box(id), 1});
  }
  for (ScopeId scope(std::ssize(scopes) - 1); scope != Scopes::kRoot; --scope.value)
    extents[scopes[scope].parent].include(extents[scope]);
  return extents;
}

}  // namespace

std::vector<Diagram::Frame> frames_of(const Diagram& diagram) {
  const Scopes& scopes = diagram.scopes;
  const IdVector<ScopeId, ScopeExtent> extents = scope_extents(diagram);
  IdVector<ScopeId, bool> framed(scopes.size());
  int64_t looks = kFrameLooksPerNode * std::ssize(diagram.nodes);
  std::vector<Diagram::Frame> frames;
  for (const ScopeId scope : scopes.ids()) {
    if (scope == Scopes::kRoot) continue;
    framed[scope] = framed[scopes[scope].parent];
    const auto& [box, nodes] = extents[scope];
    if (framed[scope] || nodes < 2 || looks < 0 ||
        scopes[scope].op_count >= kLargestFramedShare * scopes[Scopes::kRoot].op_count) {
      continue;
    }
    const Rect frame = {box.left - kFrameSide, box.top - kFrameTop, box.right + kFrameSide,
                        box.bottom + kFrameBottom};
    const int64_t inside = std::ssize(diagram.node_index.find(frame));
    looks -= inside;
    framed[scope] = inside == nodes;
    if (framed[scope]) frames.push_back({scope, frame});
  }
  return frames;
}

}  // namespace ql::layout
