#include "core/refine/channel_classes.h"

#include <numeric>

#include "core/runtime/conversion.h"
#include "core/runtime/fused_activation.h"

namespace ql {
namespace {

using ChannelLinks = std::vector<ChannelClasses::Link>;

/// Disjoint sets of channels, in which the smallest member stands for a set.
class ChannelJoiner {
 public:
  ChannelJoiner(const PreparedModel& model, const Plan& plan, const Statistics& statistics,
                SubgraphId id, ChannelClasses& result)
      : model_(model),
        id_(id),
        graph_(model.model().subgraphs[id]),
        plan_(plan.subgraphs[id]),
        result_(result) {
    result.of.resize(graph_.tensors.size());
    result.links.resize(graph_.ops.size());
    for (const TensorId tensor : graph_.tensors.ids()) add_channels(tensor, statistics);
    count_buffer_readers();
  }

  void run() {
    for (const TensorId port : graph_.inputs) fix(port);
    for (const TensorId port : graph_.outputs) fix(port);
    for (const OpId id : graph_.ops.ids()) join_op(id);
    std::vector<int32_t> classes(parents_.size());
    for (int32_t node = 1; node < std::ssize(parents_); ++node)
      classes[node] = root(node) == node ? result_.count++ : classes[root(node)];
    for (std::vector<int32_t>& nodes : result_.of) {
      for (int32_t& node : nodes) node = classes[node];
    }
  }

 private:
  void add_channels(TensorId id, const Statistics& statistics) {
    const TensorStatistics* seen = statistics.find({id_, id});
    const Shape& shape = graph_.tensors[id].shape;
    if (seen == nullptr || seen->constant || shape.empty() ||
        std::ssize(seen->channels) != shape.back()) {
      return;
    }
    for (int32_t c = 0; c < shape.back(); ++c) {
      result_.of[id].push_back(static_cast<int32_t>(parents_.size()));
      parents_.push_back(result_.of[id].back());
    }
    const TensorPlan& plan = plan_.tensors[id];
    const auto imposed = [](const Reason& why) {
      return why.cause == Cause::kPinned || why.cause == Cause::kGuard;
    };
    if (plan.produced.affine() == nullptr || imposed(plan.origin) ||
        std::ranges::any_of(plan.notes, imposed) || graph_.tensors[id].is_variable ||
        seen->negative_infinities + seen->positive_infinities > 0) {
      fix(id);
    }
  }

  /// An op that only unpacks a constant does not count; those that read its result do.
  void count_buffer_readers() {
    for (const SubgraphId subgraph : model_.model().subgraphs.ids()) {
      const Subgraph& graph = model_.model().subgraphs[subgraph];
      for (const TensorId id : graph.tensors.ids()) {
        if (!model_.is_constant({subgraph, id})) continue;
        for (const ConsumerOperand reader : model_.connectivity(subgraph).consumers(id)) {
          const bool unpacks = reader.op.valid() && graph.ops[reader.op].code == OpCode::DEQUANTIZE;
          readers_[model_.model().tensor(model_.source({subgraph, id})).buffer] += !unpacks;
        }
      }
    }
  }

  int32_t root(int32_t node) {
    while (parents_[node] != node) node = parents_[node] = parents_[parents_[node]];
    return node;
  }
  void join(int32_t a, int32_t b) {
    const auto [low, high] = std::minmax({root(a), root(b)});
    parents_[high] = low;
  }
  void fix(TensorId id) {
    if (!id.valid()) return;
    for (const int32_t node : result_.of[id]) join(node, ChannelClasses::kFixed);
  }
  int32_t channels(TensorId id) const {
    return id.valid() ? static_cast<int32_t>(result_.of[id].size()) : 0;
  }

  bool rescalable(TensorId constant) const {
    if (!model_.is_constant({id_, constant}) ||
        model_.stored({id_, constant}) != model_.source({id_, constant})) {
      return false;
    }
    const Tensor& stored = model_.model().tensor(model_.source({id_, constant}));
    return (stored.type == DataType::FLOAT32 || stored.type == DataType::FLOAT16) &&
           !stored.sparsity && readers_.at(stored.buffer) == 1 &&
           model_.summary({id_, constant}, -1).finite();
  }

  bool is_free_layer(OpId id) {
    const Op& op = graph_.ops[id];
    const std::optional<LayerShape> shape = layer_shape(graph_, op);
    if (!shape || shape->input < 0 ||
        plan_.ops[id].scheme.algorithm == Algorithm::kWeightRecovery ||
        channels(op.inputs[shape->input]) != shape->groups * shape->group_inputs() ||
        channels(op.outputs[0]) != shape->channels || !rescalable(op.inputs[shape->weights]) ||
        (shape->bias >= 0 && !rescalable(op.inputs[shape->bias]))) {
      return false;
    }
    result_.layers[id] = *shape;
    return true;
  }

  void join_op(OpId id) {
    const Op& op = graph_.ops[id];
    const bool plain = op.outputs.size() == 1 && channels(op.outputs[0]) > 0 &&
                       plan_.ops[id].scheme.mode() == Mode::kStatic;
    const Activation activation = plain ? fused_activation(op.options) : Activation::NONE;
    const bool scalable = activation == Activation::NONE || activation == Activation::RELU ||
                          activation == Activation::RELU6;
    if (plain && (activation == Activation::RELU6 || op.code == OpCode::RELU6))
      result_.capped.push_back(op.outputs[0]);
    if (plain && !scalable) fix(op.outputs[0]);
    if (plain && is_free_layer(id)) return;

    const ChannelLinks& links = result_.links[id] = plain ? links_of(op) : ChannelLinks();
    for (const auto& [input, from, to] : links)
      join(result_.of[input][from], result_.of[op.outputs[0]][to]);
    for (const TensorId input : op.inputs) {
      if (std::ranges::find(links, input, &ChannelClasses::Link::input) == links.end()) fix(input);
    }
    for (const TensorId output : links.empty() ? op.outputs : std::vector<TensorId>()) fix(output);
  }

  /// Nothing for values that are only known at run time.
  std::vector<int64_t> integers_of(TensorId id) const {
    if (!id.valid() || !model_.model().is_constant(graph_.tensors[id]) ||
        !is_integer(graph_.tensors[id].type)) {
      return {};
    }
    return load_stored(model_.model(), {id_, id}).integers();
  }

  /// Each of `inputs` channel by channel, or none if one has other channels than the result.
  ChannelLinks side_by_side(const Op& op, std::span<const TensorId> inputs) const {
    ChannelLinks links;
    for (const TensorId input : inputs) {
      if (channels(input) != channels(op.outputs[0])) return {};
      for (int32_t c = 0; c < channels(input); ++c) links.push_back({input, c, c});
    }
    return links;
  }

  /// The channels of `inputs` one after another, from `first` on.
  ChannelLinks end_to_end(const Op& op, std::span<const TensorId> inputs, int64_t first) const {
    ChannelLinks links;
    for (const TensorId input : inputs) {
      if (first < 0 || channels(input) == 0 || first + channels(input) > channels(op.outputs[0]))
        return {};
      for (int32_t c = 0; c < channels(input); ++c)
        links.push_back({input, c, static_cast<int32_t>(first++)});
    }
    return links;
  }

  ChannelLinks links_of(const Op& op) const {
    using enum schema::BuiltinOperator;
    if (channels(op.input(0)) == 0) return {};
    const std::span<const TensorId> first(op.inputs.data(), 1);
    const int64_t rank = std::ssize(graph_.tensors[op.inputs[0]].shape);
    const auto is_last = [&](int64_t axis) { return axis == -1 || axis == rank - 1; };
    switch (op.code) {
      case PRELU: return channels(op.input(1)) == 0 ? side_by_side(op, first) : ChannelLinks();
      case RELU:
      case RELU6:
      case LEAKY_RELU:
      case MAX_POOL_2D:
      case AVERAGE_POOL_2D:
      case RESIZE_BILINEAR:
      case RESIZE_NEAREST_NEIGHBOR: return side_by_side(op, first);
      case ADD:
      case SUB: return side_by_side(op, op.inputs);
      case MUL: return op.input(0) != op.input(1) ? side_by_side(op, first) : ChannelLinks();
      case CONCATENATION:
        return is_last(op.options.integer("axis")) ? end_to_end(op, op.inputs, 0)
                                                   : side_by_side(op, op.inputs);
      case PAD: {
        const std::vector<int64_t> paddings = integers_of(op.input(1));
        return paddings.size() < 2 ? ChannelLinks() : end_to_end(op, first, paddings.end()[-2]);
      }
      case MEAN: {
        const std::vector<int64_t> axes = integers_of(op.input(1));
        return axes.empty() || std::ranges::any_of(axes, is_last) ? ChannelLinks()
                                                                  : side_by_side(op, first);
      }
      case RESHAPE:
      case SQUEEZE: {
        ChannelLinks links;
        const int32_t period = channels(op.inputs[0]);
        for (int32_t c = 0; c < channels(op.outputs[0]); ++c)
          links.push_back({op.inputs[0], c % period, c});
        return std::ssize(links) % period == 0 ? links : ChannelLinks();
      }
      default: return {};
    }
  }

  const PreparedModel& model_;
  SubgraphId id_;
  const Subgraph& graph_;
  const SubgraphPlan& plan_;
  ChannelClasses& result_;
  std::vector<int32_t> parents_ = {ChannelClasses::kFixed};
  std::map<BufferId, int> readers_;
};

}  // namespace

ChannelClasses::ChannelClasses(const PreparedModel& model, const Plan& plan,
                               const Statistics& statistics, SubgraphId subgraph) {
  ChannelJoiner(model, plan, statistics, subgraph, *this).run();
}

}  // namespace ql
