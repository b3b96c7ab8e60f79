#pragma once

#include <memory>
#include <set>
#include <span>
#include <vector>

#include "core/layout/layout.h"
#include "core/layout/scopes.h"
#include "core/layout/spatial_index.h"
#include "core/model/connectivity.h"

namespace ql::layout {

using NodeId = Id<struct NodeTag>;

struct DiagramRequest {
  std::shared_ptr<const Model> model;
  SubgraphId subgraph{0};
  /// The paths of the scopes to show as one box each.
  std::set<std::string> folded;
  /// Shows a constant that is stored as float16, quantized or sparse as a row of the op that uses
  /// it, in place of the DEQUANTIZE and DENSIFY ops that unpack it.
  bool hide_unpacking = true;

  bool operator==(const DiagramRequest&) const = default;
};

/// One subgraph as boxes and lines. It holds no text and nothing of a plan, so that editing a
/// recipe never moves anything. Immutable once built.
struct Diagram {
  static constexpr int32_t kHeaderHeight = 28;
  static constexpr int32_t kRowHeight = 18;
  /// An op with more constants than this shows the first ones.
  static constexpr int32_t kMostRows = 24;

  struct Node {
    enum Kind : uint8_t { kOp, kGroup, kInput, kOutput };
    Kind kind = kOp;
    OpId op;
    ScopeId scope;    ///< Of a group.
    TensorId tensor;  ///< Of an input or output.
    int32_t first_row = 0;
    int32_t row_count = 0;
  };
  /// An operand that no box produces: a constant or a variable.
  struct Row {
    int32_t operand = 0;
    TensorId tensor;
    /// What the file stores for it, if that is another tensor.
    TensorId stored;
  };
  /// Parallel to the layout's links.
  struct Edge {
    TensorId tensor;
    ConsumerOperand consumer;
    NodeId from;
    NodeId to;
  };

  /// Drawn around an unfolded scope.
  struct Frame {
    ScopeId scope;
    Rect box;
  };

  Diagram(DiagramRequest request, const Progress& progress);

  const Subgraph& subgraph() const { return request.model->subgraphs[request.subgraph]; }
  const Rect& box(NodeId node) const { return layout.boxes[node.value]; }
  std::span<const Row> rows_of(NodeId node) const {
    return std::span(rows).subspan(nodes[node].first_row, nodes[node].row_count);
  }
  Rect row_box(NodeId node, int32_t row) const;
  /// Where to look for a tensor: the start of its line, its first row, or the group that hides it.
  std::optional<Rect> place_of(TensorId tensor) const;
  /// Marks `start` and every node that it depends on, or that depends on it.
  IdVector<NodeId, bool> trace(const std::vector<NodeId>& start, bool upwards) const;

  DiagramRequest request;
  Connectivity connectivity;
  Scopes scopes;
  IdVector<NodeId, Node> nodes;
  std::vector<Row> rows;
  std::vector<Edge> edges;
  /// The node that shows an op, or hides it.
  IdVector<OpId, NodeId> node_of;
  /// A tensor's net is its index. Only those marked here have a line.
  IdVector<TensorId, bool> has_line;
  Layout layout;
  SpatialIndex node_index;
  SpatialIndex stroke_index;
  std::vector<Frame> frames;
  SpatialIndex frame_index;
};

}  // namespace ql::layout
