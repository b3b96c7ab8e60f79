#include "core/refine/importance.h"

#include <cmath>
#include <numeric>

#include "core/refine/layer_shape.h"

namespace ql {
namespace {

int64_t places_of(const Tensor& tensor) {
  return tensor.shape.empty() ? 1 : tensor.elements() / std::max(tensor.shape.back(), 1);
}

/// For the same values in the same order, cut into another number of places.
PlaceWeights regrouped(const PlaceWeights& weights, int64_t places) {
  PlaceWeights result(places);
  const int64_t finer = std::max(places, std::ssize(weights));
  for (int64_t i = 0; i < finer && places > 0 && !weights.empty(); ++i) {
    result[i * places / finer] += weights[i * std::ssize(weights) / finer] *
                                  static_cast<float>(weights.size()) / static_cast<float>(finer);
  }
  return result;
}

/// From an image of shape `from` to one of shape `to`, with what lies within `reach` pixels.
PlaceWeights resampled(const PlaceWeights& weights, const Shape& from, const Shape& to, int reach) {
  PlaceWeights result(int64_t{to[0]} * to[1] * to[2]);
  for (int64_t place = 0; place < std::ssize(result); ++place) {
    const int64_t line = place / to[2];
    for (int dy = -reach; dy <= reach; ++dy) {
      const int64_t y = std::clamp<int64_t>(line % to[1] + dy, 0, to[1] - 1) * from[1] / to[1];
      for (int dx = -reach; dx <= reach; ++dx) {
        const int64_t x = std::clamp<int64_t>(place % to[2] + dx, 0, to[2] - 1) * from[2] / to[2];
        result[place] += weights[(line / to[1] * from[1] + y) * from[2] + x];
      }
    }
  }
  const float share = static_cast<float>(weights.size()) /
                      static_cast<float>(result.size() * (2 * reach + 1) * (2 * reach + 1));
  for (float& weight : result) weight *= share;
  return result;
}

/// The part of a concatenation's weights that is the operand's; all of them along the last axis.
PlaceWeights part_of(const PlaceWeights& weights, const Subgraph& graph, const Op& op,
                     size_t operand) {
  const Shape& whole = graph.tensors[op.outputs.front()].shape;
  const int64_t given = op.options.has("axis") ? op.options.integer("axis") : -1;
  const int64_t axis = given < 0 ? given + std::ssize(whole) : given;
  if (axis < 0 || axis + 1 >= std::ssize(whole)) return weights;
  const int64_t outer = element_count(Shape(whole.begin(), whole.begin() + axis));
  const auto run_of = [&](TensorId id) {
    return id.valid() ? places_of(graph.tensors[id]) / outer : 0;
  };
  int64_t first = 0;
  for (size_t i = 0; i < operand; ++i) first += run_of(op.inputs[i]);
  const int64_t run = run_of(op.inputs[operand]);
  const int64_t stride = std::ssize(weights) / outer;
  PlaceWeights result;
  for (int64_t i = 0; i < outer && first + run <= stride; ++i)
    std::copy_n(weights.begin() + i * stride + first, run, std::back_inserter(result));
  return result;
}

PlaceWeights passed_back(const PlaceWeights& weights, const Subgraph& graph, const Op& op,
                         size_t operand) {
  const Tensor& input = graph.tensors[op.inputs[operand]];
  const Tensor& output = graph.tensors[op.outputs.front()];
  const int64_t places = places_of(input);
  if (op.code == OpCode::CONCATENATION)
    return regrouped(part_of(weights, graph, op, operand), places);
  const bool images =
      input.shape.size() == 4 && output.shape.size() == 4 && input.shape[0] == output.shape[0];
  if (op.code != OpCode::TRANSPOSE && op.code != OpCode::RESHAPE && images && places > 0) {
    const std::optional<LayerShape> layer = layer_shape(graph, op);
    return resampled(weights, output.shape, input.shape, layer && layer->taps > 1 ? 1 : 0);
  }
  if (op.code != OpCode::TRANSPOSE &&
      (places == std::ssize(weights) || input.elements() == output.elements()))
    return regrouped(weights, places);
  return regrouped({std::accumulate(weights.begin(), weights.end(), 0.0F)}, places);
}

/// By element. A logit matters as far as it moves its probability.
std::vector<float> output_weights(SubgraphId subgraph, size_t port, const RoleView& roles,
                                  std::span<const Value> outputs) {
  const RoleKind kind = roles.role(subgraph, port).kind;
  if (kind == RoleKind::kBoxes) return roles.weights(subgraph, port, outputs);
  if (kind != RoleKind::kLogits || !outputs[port] || outputs[port].type() != DataType::FLOAT32)
    return {};
  const Value probabilities = roles(subgraph, port, outputs, outputs[port]);
  std::vector<float> weights;
  for (const float each : probabilities.as<float>())
    weights.push_back(std::pow(4 * each * (1 - each), 2.0F));
  return weights;
}

}  // namespace

IdVector<TensorId, PlaceWeights> trace_importance(const Model& model, SubgraphId subgraph,
                                                  const RoleView& roles,
                                                  std::span<const Value> outputs) {
  const Subgraph& graph = model.subgraphs[subgraph];
  IdVector<TensorId, PlaceWeights> all(graph.tensors.size());
  const auto add = [&](TensorId id, const PlaceWeights& more) {
    all[id].resize(more.size());
    std::ranges::transform(all[id], more, all[id].begin(), std::plus());
  };
  for (size_t port = 0; port < graph.outputs.size(); ++port) {
    std::vector<float> weights = output_weights(subgraph, port, roles, outputs);
    if (weights.empty()) continue;
    const Tensor& tensor = graph.tensors[graph.outputs[port]];
    // A box counts once, however many numbers it has.
    if (roles.role(subgraph, port).kind == RoleKind::kBoxes) {
      const auto scores = static_cast<float>(outputs[roles.role(subgraph, port).scores].size());
      for (float& weight : weights)
        weight *= weight * std::min(scores / static_cast<float>(weights.size()), 1.0F);
    }
    add(graph.outputs[port], regrouped(weights, places_of(tensor)));
  }
  for (OpId id(std::ssize(graph.ops) - 1); id.valid(); --id.value) {
    const Op& op = graph.ops[id];
    if (op.outputs.empty() || !op.outputs[0].valid() || all[op.outputs[0]].empty()) continue;
    const std::optional<LayerShape> layer = layer_shape(graph, op);
    for (size_t i = 0; i < op.inputs.size(); ++i) {
      const TensorId input = op.inputs[i];
      if (input.valid() && !model.is_constant(graph.tensors[input]) &&
          (!layer || static_cast<int>(i) == layer->input))
        add(input, passed_back(all[op.outputs[0]], graph, op, i));
    }
  }
  return all;
}

}  // namespace ql
