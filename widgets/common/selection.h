#pragma once

#include <algorithm>
#include <vector>

#include "core/model/ids.h"

namespace ql::ui {

/// What the user has picked, in the opened file's indices: some ops, some tensors, or nothing. Its
/// subgraph is the one on show.
struct Selection {
  SubgraphId subgraph{0};
  /// Sorted, without repeats.
  std::vector<OpId> ops;
  TensorId tensor;
  /// Those that were added to `tensor`, in that order.
  std::vector<TensorId> more_tensors;

  static Selection of(OpRef op) { return {op.subgraph, {op.op}}; }
  static Selection of(TensorRef tensor) { return {tensor.subgraph, {}, tensor.tensor}; }
  static Selection of(SubgraphId subgraph, std::vector<OpId> ops) {
    std::ranges::sort(ops);
    ops.erase(std::unique(ops.begin(), ops.end()), ops.end());
    return {subgraph, std::move(ops)};
  }

  static Selection of(SubgraphId subgraph, const std::vector<TensorId>& tensors) {
    if (tensors.empty()) return {subgraph};
    return {subgraph, {}, tensors.front(), {tensors.begin() + 1, tensors.end()}};
  }

  std::vector<TensorId> tensors() const {
    std::vector<TensorId> all = more_tensors;
    if (tensor.valid()) all.insert(all.begin(), tensor);
    return all;
  }
  bool empty() const { return ops.empty() && !tensor.valid(); }
  bool contains(OpId op) const { return std::ranges::binary_search(ops, op); }
  TensorRef tensor_ref() const { return {subgraph, tensor}; }
  bool operator==(const Selection&) const = default;
};

}  // namespace ql::ui
