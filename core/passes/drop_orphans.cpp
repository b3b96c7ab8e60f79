#include "core/passes/drop_orphans.h"

namespace ql {
namespace {

/// Calls `visit` on every tensor id that the ports and ops of a subgraph hold.
template <class AnyModel, class Visit>
void for_each_operand(AnyModel& model, SubgraphId id, Visit visit) {
  const auto each = [&](auto& ids) {
    for (auto& tensor : ids) {
      if (tensor.valid()) visit(tensor);
    }
  };
  auto& graph = model.subgraphs[id];
  each(graph.inputs);
  each(graph.outputs);
  for (auto& op : graph.ops) {
    each(op.inputs);
    each(op.outputs);
    each(op.intermediates);
  }
  for (auto& signature : model.signatures) {
    if (signature.subgraph != id) continue;
    for (auto& port : signature.inputs) visit(port.tensor);
    for (auto& port : signature.outputs) visit(port.tensor);
  }
}

/// No op names the tensors that hold a weight's block scales.
template <class AnyTensor, class Visit>
void for_each_block_part(AnyTensor& tensor, Visit visit) {
  if (auto& blocks = tensor.quantization.blocks) {
    if (blocks->scales.valid()) visit(blocks->scales);
    if (blocks->zero_points.valid()) visit(blocks->zero_points);
  }
}

template <class AnyModel, class Visit>
void for_each_buffer_use(AnyModel& model, Visit visit) {
  for (auto& graph : model.subgraphs) {
    for (auto& tensor : graph.tensors) visit(tensor.buffer);
  }
  for (auto& entry : model.metadata) visit(entry.buffer);
  for (auto& buffer : model.legacy_metadata_buffers) visit(buffer);
}

IdVector<TensorId, bool> used_tensors(const Model& model, SubgraphId id) {
  const Subgraph& graph = model.subgraphs[id];
  IdVector<TensorId, bool> used(graph.tensors.size());
  for_each_operand(model, id, [&](TensorId tensor) {
    used[tensor] = true;
    for_each_block_part(graph.tensors[tensor], [&](TensorId part) { used[part] = true; });
  });
  return used;
}

IdVector<BufferId, bool> used_buffers(const Model& model) {
  IdVector<BufferId, bool> used(model.buffers.size());
  for_each_buffer_use(model, [&](BufferId buffer) { used[buffer] = true; });
  return used;
}

/// Returns each item's new id.
template <class Key, class Item>
IdVector<Key, Key> compact(IdVector<Key, Item>& items, const IdVector<Key, bool>& used_before,
                           const IdVector<Key, bool>& used_now) {
  IdVector<Key, Key> renumbered(items.size());
  Key end(0);
  for (const Key id : items.ids()) {
    const bool orphan = !used_now[id] && (!used_before.contains(id) || used_before[id]);
    if (orphan) continue;
    if (end != id) items[end] = std::move(items[id]);
    renumbered[id] = Key(end.value++);
  }
  items.resize(end.value);
  return renumbered;
}

/// Without `before`, everything counts as having been used.
void drop(Model& model, const Model* before) {
  for (const SubgraphId id : model.subgraphs.ids()) {
    auto& tensors = model.subgraphs[id].tensors;
    const auto renumbered =
        compact(tensors, before != nullptr ? used_tensors(*before, id) : IdVector<TensorId, bool>(),
                used_tensors(model, id));
    const auto renumber = [&](TensorId& tensor) { tensor = renumbered[tensor]; };
    for_each_operand(model, id, renumber);
    for (Tensor& tensor : tensors) for_each_block_part(tensor, renumber);
  }
  IdVector<BufferId, bool> used = used_buffers(model);
  used[BufferId(0)] = true;
  const auto renumbered = compact(
      model.buffers, before != nullptr ? used_buffers(*before) : IdVector<BufferId, bool>(), used);
  for_each_buffer_use(model, [&](BufferId& buffer) { buffer = renumbered[buffer]; });
}

/// This plan of a microcontroller's memory is for the tensors as they were.
void drop_memory_plan(Model& model) {
  std::erase_if(model.metadata,
                [](const Metadata& entry) { return entry.name == "OfflineMemoryAllocation"; });
}

}  // namespace

void drop_orphans(Model& model, const Model& before) {
  drop_memory_plan(model);
  drop(model, &before);
}

void drop_unused(Model& model) {
  for (const SubgraphId id : model.subgraphs.ids()) {
    const IdVector<TensorId, bool> used = used_tensors(model, id);
    if (std::count(used.begin(), used.end(), false) > 0) drop_memory_plan(model);
  }
  drop(model, nullptr);
}

}  // namespace ql
