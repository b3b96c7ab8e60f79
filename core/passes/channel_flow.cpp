#include "core/passes/channel_flow.h"

#include <fmt/format.h>

#include "core/model/constants.h"
#include "core/runtime/conversion.h"
#include "core/runtime/fused_activation.h"

namespace ql {
namespace {

/// In steps. Integer sums are precise, whereas kernels for curves and means are only trusted with
/// a result that lies on the grid.
constexpr double kSumSlack = 0.05;
constexpr double kCurveSlack = 0.499;

/// A longer last axis is not followed, which bounds the memory that a file can make us take.
constexpr int32_t kMostChannels = 1 << 20;

bool has_channels(const Tensor& tensor) {
  if (tensor.shape.empty() || tensor.shape.back() > kMostChannels || tensor.elements() == 0 ||
      tensor.is_variable || tensor.declared_shape().size() != tensor.shape.size() ||
      tensor.declared_shape().back() < 0) {
    return false;
  }
  if (!tensor.is_quantized()) return tensor.type == DataType::FLOAT32;
  const Quantization& parameters = tensor.quantization;
  return type_bits(tensor.type) <= 16 && parameters.scales.size() == 1 &&
         !quantization_problem(tensor) && parameters.scales[0] > 0;
}

class FlowTracer {
 public:
  FlowTracer(Rewrite& rewrite, SubgraphId id, ChannelFlow& flow)
      : rewrite_(rewrite), id_(id), graph_(rewrite.model().subgraphs[id]), flow_(flow) {
    flow.levels.resize(graph_.tensors.size());
    flow.group_of.resize(graph_.tensors.size());
    for (const TensorId tensor : graph_.tensors.ids()) add_channels(tensor);
  }

  void run() {
    for (const TensorId port : graph_.inputs) bind(port, "they are joined with an input");
    for (const TensorId port : graph_.outputs) bind(port, "they reach an output");
    for (const Signature& signature : rewrite_.model().signatures) {
      if (signature.subgraph != id_) continue;
      for (const auto& port : signature.outputs) bind(port.tensor, "they reach an output");
    }
    for (const OpId id : graph_.ops.ids()) {
      if (follow(id)) continue;
      const Op& op = graph_.ops[id];
      const std::string clause = fmt::format("{} needs all of its channels", label(id));
      for (const auto* side : {&op.inputs, &op.outputs, &op.intermediates}) {
        for (const TensorId tensor : *side) bind(tensor, clause);
      }
    }
    for (int32_t node = 0; node < std::ssize(parents_); ++node) {
      ChannelFlow::Group& whole = flow_.groups[root(node)];
      const ChannelFlow::Group part = flow_.groups[node];
      if (!whole.bound && (part.bound || whole.clause < 0)) whole = part;
    }
    for (std::vector<int32_t>& nodes : flow_.group_of) {
      for (int32_t& node : nodes) node = root(node);
    }
  }

 private:
  void add_channels(TensorId id) {
    const Tensor& tensor = graph_.tensors[id];
    const auto unpacking = rewrite_.producer({id_, id}, OpCode::DEQUANTIZE);
    if (!has_channels(tensor) || rewrite_.model().is_constant(tensor) ||
        (unpacking && rewrite_.is_constant(unpacking->input))) {
      return;
    }
    flow_.levels[id].assign(tensor.shape.back(), ChannelLevel().written(Op(), tensor, 0));
    for (int32_t c = 0; c < tensor.shape.back(); ++c) {
      flow_.group_of[id].push_back(static_cast<int32_t>(parents_.size()));
      parents_.push_back(flow_.group_of[id].back());
    }
    flow_.groups.resize(parents_.size());
    if (!rewrite_.links(id_).producer(id).valid()) bind(id, "they are joined with an input");
  }

  std::string label(OpId id) const { return rewrite_.label({id_, id}); }
  int32_t channels(TensorId id) const {
    return id.valid() ? static_cast<int32_t>(flow_.levels[id].size()) : 0;
  }
  int32_t root(int32_t node) {
    while (parents_[node] != node) node = parents_[node] = parents_[parents_[node]];
    return node;
  }
  void join(TensorId a, int32_t of_a, TensorId b, int32_t of_b) {
    parents_[root(flow_.group_of[a][of_a])] = root(flow_.group_of[b][of_b]);
  }
  void explain(TensorId id, int32_t channel, const std::string& clause, bool bound = false) {
    ChannelFlow::Group& group = flow_.groups[flow_.group_of[id][channel]];
    if (group.bound) return;
    if (flow_.clauses.empty() || flow_.clauses.back() != clause) flow_.clauses.push_back(clause);
    group = {bound, static_cast<int32_t>(flow_.clauses.size()) - 1};
  }
  void bind(TensorId id, const std::string& clause) {
    for (int32_t c = 0; c < channels(id); ++c) explain(id, c, clause, true);
  }

  bool follow(OpId id) {
    const Op& op = graph_.ops[id];
    const Activation activation = fused_activation(op.options);
    if (op.outputs.size() != 1 || channels(op.outputs[0]) == 0 || activation == Activation::TANH ||
        activation == Activation::SIGN_BIT) {
      return false;
    }
    if (PrunableLayer::is_layer(op.code)) return channels(op.input(0)) > 0 && follow_layer(id);
    const TensorId output = op.outputs[0];
    const ChannelLevels levels = carry(id);
    if (levels.empty()) return false;
    const double slack = op.code == OpCode::ADD || op.code == OpCode::SUB ? kSumSlack : kCurveSlack;
    for (int32_t c = 0; c < channels(output); ++c)
      write(id, c, levels[c].is_constant(), levels[c].written(op, graph_.tensors[output], slack));
    flow_.carriers.push_back(id);
    return true;
  }

  void write(OpId id, int32_t channel, bool was_constant, const ChannelLevel& level) {
    const TensorId output = graph_.ops[id].outputs[0];
    flow_.levels[output][channel] = level;
    if (was_constant && !level.is_constant())
      explain(output, channel, fmt::format("kernels may round them differently in {}", label(id)));
  }

  bool follow_layer(OpId id) {
    if (const auto why = PrunableLayer::obstacle(rewrite_, {id_, id}); !why.empty()) {
      rewrite_.leave({id_, id}, why);
      return false;
    }
    const TensorId input = graph_.ops[id].inputs[0];
    const TensorId output = graph_.ops[id].outputs[0];
    const PrunableLayer& layer =
        flow_.layers.try_emplace(id, rewrite_, OpRef{id_, id}, flow_.levels[input]).first->second;
    flow_.levels[output] = layer.output();
    for (int32_t c = 0; layer.is_depthwise() && c < channels(output); ++c) {
      const int32_t source = c / (channels(output) / channels(input));
      join(input, source, output, c);
      if (layer.differs_at_borders(c)) {
        explain(output, c, padded_by(id));
      } else if (flow_.levels[input][source].is_constant()) {
        write(id, c, true, layer.output()[c]);
      }
    }
    const std::string measured = label(id) + " quantizes its input by the range of all channels";
    for (int32_t c = 0; layer.is_dynamic() && c < channels(input); ++c) {
      if (!flow_.levels[input][c].is_zero()) explain(input, c, measured, true);
    }
    return true;
  }

  std::string padded_by(OpId id) const {
    return label(id) + " pads with zeros, so that the constant differs at the borders";
  }

  /// Joins the channels of an op that is no layer and gives its result's real levels. If it gives
  /// none, it has joined none.
  ChannelLevels carry(OpId id) {
    using enum schema::BuiltinOperator;
    const Op& op = graph_.ops[id];
    if (op.code == ADD || op.code == SUB || op.code == MUL || op.code == PRELU) return combine(id);
    if (channels(op.input(0)) == 0) return {};
    const int32_t rank = static_cast<int32_t>(graph_.tensors[op.inputs[0]].shape.size());
    const auto is_last = [&](int64_t axis) { return axis == -1 || axis == rank - 1; };
    const std::vector<int32_t> second = constant_indices(rewrite_, {id_, op.input(1)});
    const bool as_many = channels(op.inputs[0]) == channels(op.outputs[0]);
    switch (op.code) {
      case MAX_POOL_2D:
      case AVERAGE_POOL_2D:
      case RESIZE_BILINEAR:
      case RESIZE_NEAREST_NEIGHBOR: return as_many ? repeat(op) : ChannelLevels();
      case MEAN:
      case REDUCE_MAX:
        return as_many && !second.empty() && std::ranges::none_of(second, is_last)
                   ? repeat(op)
                   : ChannelLevels();
      case SQUEEZE:
        // Without a list of axes it would also drop the channels' axis, once one channel is left.
        return as_many && !op.options.integers("squeeze_dims").empty() ? repeat(op)
                                                                       : ChannelLevels();
      case RESHAPE: return op.input(1).valid() && second.empty() ? ChannelLevels() : repeat(op);
      case PAD: return std::ssize(second) == 2 * int64_t{rank} ? pad(id, second) : ChannelLevels();
      case CONCATENATION: return concatenate(id, is_last(op.options.integer("axis")));
      default: break;
    }
    if (!as_many || !mapped_level(op, {})) return {};
    ChannelLevels levels = repeat(op);
    for (ChannelLevel& level : levels) level = mapped_level(op, level).value_or(ChannelLevel());
    return levels;
  }

  /// The first operand's channels, once or, for a result that flattens pixels, again and again.
  ChannelLevels repeat(const Op& op) {
    const int32_t period = channels(op.inputs[0]);
    if (channels(op.outputs[0]) % period != 0) return {};
    ChannelLevels levels;
    for (int32_t c = 0; c < channels(op.outputs[0]); ++c) {
      join(op.inputs[0], c % period, op.outputs[0], c);
      levels.push_back(flow_.levels[op.inputs[0]][c % period]);
    }
    return levels;
  }

  ChannelLevels pad(OpId id, const std::vector<int32_t>& paddings) {
    const TensorId input = graph_.ops[id].inputs[0];
    const TensorId output = graph_.ops[id].outputs[0];
    const int64_t before = paddings.end()[-2];
    if (std::ranges::min(paddings) < 0 ||
        before + channels(input) + paddings.back() != channels(output)) {
      return {};
    }
    const bool borders = std::any_of(paddings.begin(), paddings.end() - 2, std::identity());
    ChannelLevels levels(channels(output), ChannelLevel::exactly(0));
    for (int32_t c = 0; c < channels(input); ++c) {
      const ChannelLevel& level = flow_.levels[input][c];
      const auto to = static_cast<int32_t>(before + c);
      join(input, c, output, to);
      levels[to] = borders ? level.or_else(levels[to]) : level;
      if (level.is_constant() && !levels[to].is_constant()) explain(output, to, padded_by(id));
    }
    return levels;
  }

  ChannelLevels concatenate(OpId id, bool along_channels) {
    const Op& op = graph_.ops[id];
    const TensorId output = op.outputs[0];
    int64_t total = 0;
    for (const TensorId input : op.inputs) {
      total += channels(input);
      if (along_channels ? channels(input) == 0 : channels(input) != channels(output)) return {};
    }
    if (along_channels && total != channels(output)) return {};
    ChannelLevels levels;
    for (const TensorId input : op.inputs) {
      for (int32_t c = 0; c < channels(input); ++c) {
        const ChannelLevel& level = flow_.levels[input][c];
        const auto to = along_channels ? static_cast<int32_t>(levels.size()) : c;
        join(input, c, output, to);
        if (to == std::ssize(levels)) levels.push_back(level);
        meet(id, to, levels[to], level, levels[to].or_else(level));
        levels[to] = levels[to].or_else(level);
      }
    }
    return levels;
  }

  void meet(OpId id, int32_t channel, const ChannelLevel& a, const ChannelLevel& b,
            const ChannelLevel& result) {
    if ((a.is_constant() || b.is_constant()) && !result.is_constant())
      explain(graph_.ops[id].outputs[0], channel, label(id) + " joins them with other values");
  }

  /// Of an activation or a constant, with one entry if it is the same for all channels.
  ChannelLevels operand_levels(TensorId id) {
    if (channels(id) > 0) return flow_.levels[id];
    const TensorRef stored = sliceable_constant(rewrite_, {id_, id});
    if (!stored.tensor.valid() || !holds_reals(rewrite_[stored])) return {};
    const Shape& shape = graph_.tensors[id].shape;
    const size_t period = shape.empty() ? 1 : shape.back();
    const std::vector<float> values = real_data(rewrite_.model(), stored).read_all<float>();
    ChannelLevels levels;
    for (size_t i = 0; i < values.size(); ++i) {
      if (!std::isfinite(values[i])) return {};
      const ChannelLevel level = ChannelLevel::exactly(values[i]);
      if (i < period) levels.push_back(level);
      levels[i % period] = levels[i % period].or_else(level);
    }
    return levels;
  }

  ChannelLevels combine(OpId id) {
    const Op& op = graph_.ops[id];
    const TensorId output = op.outputs[0];
    if (op.inputs.size() != 2) return {};
    const std::array sides = {operand_levels(op.inputs[0]), operand_levels(op.inputs[1])};
    const auto full = [&](const ChannelLevels& side) {
      return std::ssize(side) == channels(output);
    };
    if (std::ranges::none_of(sides, full) || std::ranges::any_of(sides, [&](const auto& side) {
          return !full(side) && side.size() != 1;
        }))
      return {};
    ChannelLevels levels;
    for (int32_t c = 0; c < channels(output); ++c) {
      const ChannelLevel& a = sides[0][c % sides[0].size()];
      const ChannelLevel& b = sides[1][c % sides[1].size()];
      levels.push_back(op.code == OpCode::ADD   ? a.plus(b)
                       : op.code == OpCode::SUB ? a.plus(b.times(ChannelLevel::exactly(-1)))
                       : op.code == OpCode::MUL
                           ? a.times(b)
                           : a.clamped(0, HUGE_VAL).plus(a.clamped(-HUGE_VAL, 0).times(b)));
      if (channels(op.inputs[0]) > 0 && channels(op.inputs[1]) > 0) meet(id, c, a, b, levels[c]);
      for (const TensorId input : op.inputs) {
        if (channels(input) == channels(output)) join(input, c, output, c);
      }
    }
    return levels;
  }

  Rewrite& rewrite_;
  SubgraphId id_;
  const Subgraph& graph_;
  ChannelFlow& flow_;
  std::vector<int32_t> parents_;
};

}  // namespace

ChannelFlow::ChannelFlow(Rewrite& rewrite, SubgraphId subgraph) {
  FlowTracer(rewrite, subgraph, *this).run();
}

std::vector<int32_t> constant_indices(Rewrite& rewrite, TensorRef tensor) {
  if (!rewrite.is_constant(tensor) || rewrite[tensor].type != DataType::INT32 ||
      rewrite[tensor].sparsity) {
    return {};
  }
  std::vector<int32_t> values = dense_data(rewrite.model(), tensor).read_all<int32_t>();
  values.resize(rewrite[tensor].elements());
  return values;
}

}  // namespace ql
