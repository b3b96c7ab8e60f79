#include "core/plan/prepared_model.h"

#include <set>

#include "core/model/constants.h"

namespace ql {
namespace {

bool stored_alike(const Tensor& a, const Tensor& b) {
  return a.type == b.type && a.shape == b.shape && a.sparsity == b.sparsity &&
         (!a.is_quantized() || (a.quantization == b.quantization && !a.quantization.blocks));
}

/// Whether the op only changes how its operand is stored.
bool unpacks(const Subgraph& graph, const Op& op) {
  if (op.code != OpCode::DEQUANTIZE && op.code != OpCode::DENSIFY) return false;
  if (!op.input(0).valid() || op.outputs.size() != 1 || !op.outputs[0].valid()) return false;
  return graph.tensors[op.inputs[0]].shape == graph.tensors[op.outputs[0]].shape;
}

}  // namespace

PreparedModel::PreparedModel(Model model) : model_(std::move(model)) {
  for (const Subgraph& graph : model_.subgraphs) {
    graphs_.add({Connectivity(graph), IdVector<TensorId, TensorRef>(graph.tensors.size())});
  }
  for (const SubgraphId id : model_.subgraphs.ids()) {
    const Subgraph& graph = model_.subgraphs[id];
    for (const OpId op : graph.ops.ids()) {
      for (const SubgraphId called : graph.ops[op].called_subgraphs()) {
        if (!graphs_[called].caller) graphs_[called].caller = {id, op};
      }
    }
  }
  find_sources();
}

void PreparedModel::find_sources() {
  IdVector<BufferId, std::vector<TensorRef>> distinct(model_.buffers.size());
  for (const SubgraphId id : model_.subgraphs.ids()) {
    const Subgraph& graph = model_.subgraphs[id];
    auto& sources = graphs_[id].sources;
    const std::set<TensorId> inputs(graph.inputs.begin(), graph.inputs.end());
    for (const TensorId index : graph.tensors.ids()) {
      const Tensor& tensor = graph.tensors[index];
      if (!model_.is_constant(tensor) || graphs_[id].links.producer(index).valid() ||
          inputs.contains(index))
        continue;
      std::vector<TensorRef>& known = distinct[tensor.buffer];
      const auto same = std::ranges::find_if(
          known, [&](TensorRef other) { return stored_alike(model_.tensor(other), tensor); });
      sources[index] = same != known.end() ? *same : known.emplace_back(TensorRef{id, index});
    }

    for (const Op& op : graph.ops) {
      if (unpacks(graph, op)) sources[op.outputs[0]] = sources[op.inputs[0]];
    }
  }
}

Buffer PreparedModel::values(TensorRef constant) const {
  return real_data(model_, source(constant));
}

const ChannelSummary& PreparedModel::summary(TensorRef constant, int axis) const {
  const std::pair key = {source(constant), axis};
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = summaries_.find(key); found != summaries_.end()) return found->second;
  }
  ChannelSummary computed =
      summarise_channels(values(constant), channels_along(model_.tensor(constant).shape, axis));
  const std::lock_guard lock(mutex_);
  return summaries_.try_emplace(key, std::move(computed)).first->second;
}

}  // namespace ql
