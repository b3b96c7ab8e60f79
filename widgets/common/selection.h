#pragma once

#include <algorithm>
#include <vector>

#include "core/model/ids.h"

namespace ql::ui {

/// What the user has picked, in the opened file's indices: some ops, one tensor, or nothing. Its
/// subgraph is the one on show.
struct Selection {
  SubgraphId subgraph{0};
  /// Sorted, without repeats.
  std::vector<OpId> ops;
  TensorId tensor;

  static Selection of(OpRef op) { return {op.subgraph, {op.op}}; }
  static Selection of(TensorRef tensor) { return {tensor.subgraph, {}, tensor.tensor}; }
  static Selection of(SubgraphId subgraph, std::vector<OpId> ops) {
    std::ranges::sort(ops);
    ops.erase(std::unique(ops.begin(), ops.end()), ops.end());
    return {subgraph, std::move(ops)};
  }

  bool empty() const { return ops.empty() && !tensor.valid(); }
  bool contains(OpId op) const { return std::ranges::binary_search(ops, op); }
  TensorRef tensor_ref() const { return {subgraph, tensor}; }
  bool operator==(const Selection&) const = default;
};

}  // namespace ql::ui
