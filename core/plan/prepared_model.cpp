#include "core/plan/prepared_model.h"

#include <set>

#include "core/model/constants.h"

namespace ql {
namespace {

/// Whether the op only changes how its operand is stored.
bool unpacks(const Subgraph& graph, const Op& op) {
  if (op.code != OpCode::DEQUANTIZE && op.code != OpCode::DENSIFY) return false;
  if (!op.input(0).valid() || op.outputs.size() != 1 || !op.outputs[0].valid()) return false;
  return graph.tensors[op.inputs[0]].shape == graph.tensors[op.outputs[0]].shape;
}

/// The TensorFlow converter leaves the shape off some quantized weights, for runtimes to work out.
void complete_shapes(Subgraph& graph) {
  for (const Op& op : graph.ops) {
    if (!TrainedGrid::of(graph, op) && op.code != OpCode::QUANTIZE) continue;
    if (!op.input(0).valid() || op.outputs.empty() || !op.outputs[0].valid()) continue;
    Tensor& result = graph.tensors[op.outputs[0]];
    const Tensor& operand = graph.tensors[op.inputs[0]];
    if (!result.shape.empty() || operand.shape.empty()) continue;
    result.shape = operand.shape;
    result.shape_signature = operand.shape_signature;
  }
}

}  // namespace

PreparedModel::PreparedModel(Model model) : model_(std::move(model)) {
  for (Subgraph& graph : model_.subgraphs) {
    complete_shapes(graph);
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

void PreparedModel::derive(OpRef ref, std::multimap<TensorRef, TensorRef>& derived_from) {
  const Op& op = model_.op(ref);
  const Subgraph& graph = model_.subgraphs[ref.subgraph];
  const Tensor& input = graph.tensors[op.inputs[0]];
  Derivation step = {source({ref.subgraph, op.inputs[0]}), Rearrangement::of(model_, ref)};
  if (op.code != OpCode::DEQUANTIZE) step.grid = TrainedGrid::of(graph, op);
  if (!step.change && !step.grid) return;
  const TensorRef result = {ref.subgraph, op.outputs[0]};
  const Tensor& output = model_.tensor(result);
  if (is_constant(result) || input.elements() != output.elements()) return;
  if (step.change) {
    // Integers are copied as they are, so they keep their values only under the same parameters.
    const bool real = input.type == DataType::FLOAT32 || input.type == DataType::FLOAT16;
    if (!real && !(input.is_quantized() && type_bits(input.type) <= 16 &&
                   step.change->parameters_after(input.quantization) == output.quantization)) {
      return;
    }
    step.grid = grid(step.from);
    const auto moved =
        step.grid ? step.change->parameters_after(step.grid->parameters) : std::nullopt;
    if (moved) step.grid->parameters = *moved;
    if (!moved) step.grid.reset();
  }
  TensorRef& own = graphs_[ref.subgraph].sources[result.tensor];
  for (auto [each, end] = derived_from.equal_range(step.from); each != end; ++each) {
    if (derivations_.at(each->second) == step && stored_alike(model_.tensor(each->second), output))
      own = each->second;
  }
  if (own.tensor.valid()) return;
  own = result;
  derived_from.emplace(step.from, result);
  derivations_.emplace(result, std::move(step));
}

void PreparedModel::find_sources() {
  std::multimap<TensorRef, TensorRef> derived_from;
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

    for (const OpId index : graph.ops.ids()) {
      const Op& op = graph.ops[index];
      if (unpacks(graph, op)) {
        sources[op.outputs[0]] = sources[op.inputs[0]];
      } else if (op.input(0).valid() && sources[op.inputs[0]].tensor.valid()) {
        derive({id, index}, derived_from);
      } else {
        has_quantizers_ |= TrainedGrid::of(graph, op).has_value();
      }
    }
  }
}

TensorRef PreparedModel::stored(TensorRef constant) const {
  TensorRef ref = source(constant);
  while (derivations_.contains(ref)) ref = derivations_.at(ref).from;
  return ref;
}

std::optional<TrainedGrid> PreparedModel::grid(TensorRef constant) const {
  const auto step = derivations_.find(source(constant));
  if (step != derivations_.end()) return step->second.grid;
  return TrainedGrid::of(model_.tensor(source(constant)));
}

Buffer PreparedModel::values(TensorRef constant) const {
  const auto found = derivations_.find(source(constant));
  if (found == derivations_.end()) return real_data(model_, source(constant));
  const Derivation& step = found->second;
  if (step.change) return step.change->apply(values(step.from), DataType::FLOAT32);
  std::vector<float> rounded = values(step.from).read_all<float>();
  step.grid->round(model_.tensor(found->first).shape, rounded);
  return Buffer::of(rounded);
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
