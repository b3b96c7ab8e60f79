// Ops take turns in the order of the file, and a subgraph's ops in the middle of the op that calls
// it. Each tensor holds a block from the turn that writes it to the last that reads it. Blocks are
// then placed from the largest down, each in the lowest gap that is free for all its turns.

#include "core/analysis/activation_memory.h"

#include <algorithm>

#include "core/model/connectivity.h"

namespace ql {
namespace {

constexpr int64_t kArenaAlignment = 16;
/// Placing takes quadratic time. Beyond this many blocks, they are taken to leave no gaps.
constexpr size_t kMostPlacedBlocks = 3000;
constexpr int kDeepestCall = 64;
/// Keeps sums over absurd shapes from overflowing.
constexpr int64_t kMostBlockElements = int64_t{1} << 38;

struct ArenaBlock {
  /// None for scratch space.
  TensorRef tensor;
  int64_t elements = 0;
  int64_t bytes = 0;
  int64_t first = 0;
  int64_t last = 0;
  int64_t offset = 0;
};

int64_t block_elements(const Tensor& tensor) {
  return std::clamp<int64_t>(tensor.elements(), 0, kMostBlockElements);
}

int64_t aligned_bytes(DataType type, int64_t elements) {
  const auto bytes = static_cast<int64_t>(storage_bytes(type, elements));
  return (bytes + kArenaAlignment - 1) / kArenaAlignment * kArenaAlignment;
}

/// What a kernel asks for while it runs, where that grows with the model.
std::vector<int64_t> scratch_bytes(const Subgraph& graph, const Op& op) {
  using enum schema::BuiltinOperator;
  if (!op.input(0).valid() || !op.input(1).valid() || op.outputs.empty() || !op.outputs[0].valid())
    return {};
  const Tensor& weights = graph.tensors[op.inputs[1]];
  const Tensor& result = graph.tensors[op.outputs[0]];
  const DataType sum = result.type == DataType::INT16 ? DataType::INT64 : DataType::INT32;
  switch (op.code) {
    case CONV_2D:
    case DEPTHWISE_CONV_2D:
    case FULLY_CONNECTED:
      if (weights.type != DataType::INT4 || !result.is_quantized()) return {};
      return {aligned_bytes(DataType::INT8, block_elements(weights))};
    case TRANSPOSE_CONV:
    case MEAN:
    case SUM:
      if (!result.is_quantized()) return {};
      return {
          aligned_bytes(op.code == TRANSPOSE_CONV ? sum : DataType::INT32, block_elements(result))};
    case SVDF: {
      const int64_t filters = weights.shape.empty() ? 0 : weights.shape[0];
      const int64_t batches = result.shape.empty() ? 0 : result.shape[0];
      return {aligned_bytes(DataType::INT32, std::min(batches * filters, kMostBlockElements)),
              result.is_quantized() ? aligned_bytes(DataType::INT32, block_elements(result)) : 0};
    }
    case UNIDIRECTIONAL_SEQUENCE_LSTM: {
      constexpr int kCellState = 19;
      if (!op.input(kCellState).valid()) return {};
      const Tensor& cell = graph.tensors[op.inputs[kCellState]];
      return std::vector(4, aligned_bytes(cell.type, block_elements(cell)));
    }
    default: return {};
  }
}

class Timeline {
 public:
  explicit Timeline(const Model& model) : model_(model), visited_(model.subgraphs.size()) {
    for (const SubgraphId id : model.subgraphs.ids()) visit(id, 0);
  }

  /// For each turn, the total of `amount` over the blocks that are held.
  std::vector<int64_t> held(int64_t ArenaBlock::*amount) const {
    std::vector<int64_t> totals(turns.size() + 2);
    for (const ArenaBlock& block : blocks) {
      totals[block.first] += block.*amount;
      totals[block.last + 1] -= block.*amount;
    }
    for (size_t turn = 1; turn < totals.size(); ++turn) totals[turn] += totals[turn - 1];
    totals.resize(turns.size());
    return totals;
  }

  std::vector<OpRef> turns;
  std::vector<ArenaBlock> blocks;

 private:
  void visit(SubgraphId id, int depth) {
    if (!visited_.contains(id) || visited_[id] || depth > kDeepestCall) return;
    visited_[id] = true;
    const Subgraph& graph = model_.subgraphs[id];
    IdVector<TensorId, int64_t> block_of(graph.tensors.size(), -1);
    const auto hold = [&](const std::vector<TensorId>& tensors, int64_t turn) {
      for (const TensorId each : tensors) {
        if (!each.valid()) continue;
        const Tensor& tensor = graph.tensors[each];
        if (model_.is_constant(tensor) || tensor.is_variable || tensor.external_buffer != 0)
          continue;
        if (block_of[each] < 0) {
          block_of[each] = std::ssize(blocks);
          const int64_t elements = block_elements(tensor);
          blocks.push_back(
              {{id, each}, elements, aligned_bytes(tensor.type, elements), turn, turn});
        }
        blocks[block_of[each]].last = std::max(blocks[block_of[each]].last, turn);
      }
    };
    const int64_t start = std::ssize(turns);
    hold(graph.inputs, start);
    for (const OpId each : graph.ops.ids()) {
      const Op& op = graph.ops[each];
      const int64_t turn = std::ssize(turns);
      turns.push_back({id, each});
      hold(op.outputs, turn);
      for (const int64_t bytes : scratch_bytes(graph, op))
        blocks.push_back({.bytes = bytes, .first = turn, .last = turn});
      for (const SubgraphId called : op.called_subgraphs()) visit(called, depth + 1);
      hold(op.inputs, std::ssize(turns) - 1);
      hold(op.outputs, std::ssize(turns) - 1);
    }
    hold(graph.outputs, std::max(start, std::ssize(turns) - 1));
  }

  const Model& model_;
  IdVector<SubgraphId, bool> visited_;
};

int64_t placed_bytes(std::vector<ArenaBlock> blocks) {
  // Of equal blocks, LiteRT Micro takes the last tensor first.
  std::ranges::stable_sort(blocks, std::greater(), [](const ArenaBlock& block) {
    return std::tuple(block.bytes, !block.tensor.tensor.valid(), block.tensor);
  });
  std::vector<ArenaBlock> placed;
  int64_t end = 0;
  for (ArenaBlock& block : blocks) {
    for (const ArenaBlock& other : placed) {
      if (other.last < block.first || block.last < other.first) continue;
      if (other.offset >= block.offset + block.bytes) break;
      block.offset = std::max(block.offset, other.offset + other.bytes);
    }
    placed.insert(std::ranges::upper_bound(placed, block.offset, {}, &ArenaBlock::offset), block);
    end = std::max(end, block.offset + block.bytes);
  }
  return end;
}

}  // namespace

ActivationMemory activation_memory(const Model& model) {
  ActivationMemory memory;
  for (const Subgraph& graph : model.subgraphs) {
    for (const Tensor& tensor : graph.tensors) {
      if (tensor.is_variable)
        memory.state_bytes += aligned_bytes(tensor.type, block_elements(tensor));
    }
  }
  Timeline timeline(model);
  const std::vector<int64_t> held = timeline.held(&ArenaBlock::bytes);
  const int64_t peak = std::ranges::max_element(held) - held.begin();
  if (timeline.blocks.size() <= kMostPlacedBlocks) {
    memory.arena_bytes = placed_bytes(timeline.blocks);
  } else if (!held.empty()) {
    memory.arena_bytes = held[peak];
  }
  if (held.empty()) return memory;
  memory.op = timeline.turns[peak];
  std::erase_if(timeline.blocks, [&](const ArenaBlock& block) {
    return !block.tensor.tensor.valid() || peak < block.first || block.last < peak;
  });
  std::ranges::stable_sort(timeline.blocks, std::greater(), &ArenaBlock::bytes);
  for (const ArenaBlock& block : timeline.blocks) memory.tensors.push_back(block.tensor);
  return memory;
}

IdVector<SubgraphId, IdVector<OpId, int64_t>> live_elements(const Model& model) {
  IdVector<SubgraphId, IdVector<OpId, int64_t>> elements;
  for (const Subgraph& graph : model.subgraphs) elements.emplace_back(graph.ops.size());
  const Timeline timeline(model);
  const std::vector<int64_t> held = timeline.held(&ArenaBlock::elements);
  for (size_t turn = 0; turn < held.size(); ++turn)
    elements[timeline.turns[turn].subgraph][timeline.turns[turn].op] = held[turn];
  return elements;
}

OpRef opened_op(const Model& model, OpRef op) {
  if (!op.op.valid()) return op;
  const Subgraph& graph = model.subgraphs[op.subgraph];
  const Op& found = graph.ops[op.op];
  if (found.origin.valid()) return {op.subgraph, found.origin};
  const Connectivity links(graph);
  std::vector<OpId> neighbours;
  for (const TensorId output : found.outputs) {
    if (!output.valid()) continue;
    for (const ConsumerOperand reader : links.consumers(output)) neighbours.push_back(reader.op);
  }
  if (found.input(0).valid()) neighbours.push_back(links.producer(found.inputs[0]));
  for (const OpId id : neighbours) {
    if (id.valid() && graph.ops[id].origin.valid()) return {op.subgraph, graph.ops[id].origin};
  }
  return {op.subgraph, OpId()};
}

}  // namespace ql
