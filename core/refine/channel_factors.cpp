// Every grid, of an activation or of a layer's weights, adds noise of the form
//
//   (sum of harm[i] / g[i]^2) * (norm of reach[i] * g[i])^2
//
// where g[i] is what its channel i is multiplied by: a channel that grows stands further above the
// noise, until it widens the grid for all. The sixth norm stands in for the maximum; being softer,
// it leaves narrow channels room for data that calibration did not see.

#include "core/refine/channel_factors.h"

#include <cmath>
#include <numeric>

namespace ql {
namespace {

constexpr double kMostFactor = 32;
/// Below this ratio of foretold noise, the weights are left as they were trained.
constexpr double kLeastEqualisingGain = 1.1;
/// A channel's largest value over its root mean square, in activations and in weights.
constexpr double kActivationCrest = 6;
constexpr double kWeightCrest = 3;

/// The share of the weights' noise, as an amplitude, that fitted rounding leaves.
constexpr double kLeftByFeedback = 0.5;
/// How much of its grid a channel is taken to fill that was silent on all samples.
constexpr double kSilentFill = 0.25;
/// The share of its distance from a RELU6's limit, in bits, that a channel may close.
constexpr double kClosedShare = 0.75;

struct NoiseSource {
  struct Channel {
    /// g is the factor of the first class over that of the second.
    int32_t times = 0;
    int32_t over = 0;
    double harm = 0;
    double reach = 0;
  };
  std::vector<Channel> channels;
  /// Whether the grid covers the largest channel, rather than following the average one.
  bool peaked = true;
};

class NoiseModel {
 public:
  NoiseModel(const PreparedModel& model, const Plan& plan, const Statistics& statistics,
             SubgraphId id, const ChannelClasses& classes)
      : model_(model),
        plan_(plan.subgraphs[id]),
        statistics_(statistics),
        id_(id),
        graph_(model.model().subgraphs[id]),
        classes_(classes),
        harm_(graph_.tensors.size()) {
    for (const TensorId tensor : graph_.tensors.ids())
      harm_[tensor].resize(classes.of[tensor].size());
    for (const TensorId output : graph_.outputs) {
      double energy = 0;
      for (size_t c = 0; c < harm_[output].size(); ++c) energy += std::pow(magnitude(output, c), 2);
      for (double& harm : harm_[output]) harm += 1 / std::max(energy, 1e-30);
    }
    for (OpId op(std::ssize(graph_.ops) - 1); op.valid(); --op.value) {
      for (const TensorId output : graph_.ops[op].outputs) add_activation(output);
      classes.layers.contains(op) ? add_layer(op) : pass_harm_back(op);
    }
  }

  std::vector<float> minimise() const {
    std::vector<double> least(classes_.count, 1 / kMostFactor);
    std::vector<double> most(classes_.count, kMostFactor);
    least[ChannelClasses::kFixed] = most[ChannelClasses::kFixed] = 1;
    for (const TensorId tensor : classes_.capped) {
      for (size_t c = 0; c < harm_[tensor].size(); ++c) {
        const int32_t own = classes_.of[tensor][c];
        least[own] = 1;
        most[own] = std::clamp(std::pow(6 / magnitude(tensor, c), kClosedShare), 1.0, most[own]);
      }
    }
    constexpr int kRounds = 40;
    std::vector<double> factors(classes_.count, 1);
    double before = 0;
    double after = 0;
    for (int round = 0; round < kRounds; ++round) {
      std::vector<double> falling(classes_.count);
      std::vector<double> rising(classes_.count);
      after = 0;
      for (const NoiseSource& source : sources_)
        after += add_slopes(source, factors, falling, rising);
      if (round == 0) before = after;
      for (int32_t k = 0; k < classes_.count; ++k) {
        if (!(falling[k] > 0 && rising[k] > 0)) continue;
        const double step = std::clamp(std::pow(falling[k] / rising[k], 0.1), 0.5, 2.0);
        factors[k] = std::clamp(factors[k] * step, least[k], most[k]);
      }
    }
    if (!(before > after * kLeastEqualisingGain)) return {};
    return {factors.begin(), factors.end()};
  }

 private:
  /// Adds how the source's noise falls and rises with each factor's logarithm, and returns it.
  static double add_slopes(const NoiseSource& source, const std::vector<double>& factors,
                           std::vector<double>& falling, std::vector<double>& rising) {
    const auto share_of = [&](const NoiseSource::Channel& channel) {
      const double square =
          std::pow(channel.reach * factors[channel.times] / factors[channel.over], 2);
      return source.peaked ? square * square * square : square;
    };
    const auto harm_of = [&](const NoiseSource::Channel& channel) {
      return channel.harm * std::pow(factors[channel.over] / factors[channel.times], 2);
    };
    double shares = 0;
    double harm = 0;
    for (const NoiseSource::Channel& channel : source.channels) {
      shares += share_of(channel);
      harm += harm_of(channel);
    }
    const double grid = source.peaked ? std::cbrt(shares) : shares;
    if (!(grid * harm > 0) || !std::isfinite(grid * harm)) return 0;
    for (const NoiseSource::Channel& channel : source.channels) {
      const double gain = grid * harm_of(channel);
      const double loss = grid * harm * share_of(channel) / shares;
      falling[channel.times] += gain;
      rising[channel.times] += loss;
      falling[channel.over] += loss;
      rising[channel.over] += gain;
    }
    return grid * harm;
  }

  Range channel_range(TensorId id, size_t channel) const {
    const Range seen = statistics_.find({id_, id})->channels[channel];
    const Range kept = plan_.tensors[id].range.value_or(seen);
    return seen.min > seen.max
               ? Range()
               : Range{std::max(seen.min, kept.min), std::min(seen.max, kept.max)}.joined({});
  }
  double magnitude(TensorId id, size_t channel) const {
    return channel_range(id, channel).magnitude();
  }

  /// How many values of the op's result there are for each of `input`, channel for channel.
  double fan_out(const Op& op, TensorId input) const {
    const auto per_channel = [&](TensorId id) {
      return static_cast<double>(graph_.tensors[id].elements() + 1) /
             static_cast<double>(harm_[id].size());
    };
    return per_channel(op.outputs[0]) / per_channel(input);
  }

  void add_activation(TensorId id) {
    if (!id.valid() || harm_[id].empty()) return;
    const TensorPlan& plan = plan_.tensors[id];
    if (plan.produced.affine() == nullptr || plan.statistics_unused || !plan.range) return;
    const Range whole = plan.range->joined({});
    const double step = plan.produced.affine()->scale;
    NoiseSource& source = sources_.emplace_back();
    for (size_t c = 0; c < harm_[id].size(); ++c) {
      // A channel that reaches either end fills the grid. One that was always silent may not be.
      const Range own = channel_range(id, c);
      const double filled = std::max(whole.max > 0 ? own.max / whole.max : 0,
                                     whole.min < 0 ? own.min / whole.min : 0);
      source.channels.push_back({classes_.of[id][c], ChannelClasses::kFixed, harm_[id][c],
                                 step * (filled > 0 ? filled : kSilentFill)});
    }
  }

  void pass_harm_back(OpId id) {
    const Op& op = graph_.ops[id];
    if (op.outputs.empty() || !op.outputs[0].valid() || harm_[op.outputs[0]].empty()) return;
    const std::vector<double>& after = harm_[op.outputs[0]];
    const std::vector<ChannelClasses::Link>& links = classes_.links[id];
    // An average keeps less of its terms' noise, though more than if that were independent.
    const bool averages = op.code == OpCode::AVERAGE_POOL_2D || op.code == OpCode::MEAN;
    for (const auto& [input, from, to] : links)
      harm_[input][from] += after[to] * (averages ? std::sqrt(fan_out(op, input)) : 1);
    const double mean =
        std::accumulate(after.begin(), after.end(), 0.0) / static_cast<double>(after.size());
    for (const TensorId input : op.inputs) {
      if (!input.valid() || std::ranges::count(links, input, &ChannelClasses::Link::input) > 0)
        continue;
      for (size_t c = 0; c < harm_[input].size(); ++c)
        harm_[input][c] += harm_[input].size() == after.size() ? after[c] : mean;
    }
  }

  void add_layer(OpId id) {
    const Op& op = graph_.ops[id];
    const LayerShape& shape = classes_.layers.at(id);
    const TensorId input = op.inputs[shape.input];
    const TensorId output = op.outputs[0];
    const TensorRef weights = {id_, op.inputs[shape.weights]};
    std::vector<double> through(harm_[input].size());
    for_each_tile(model_.values(weights), 0, shape.channels * shape.depth,
                  shape.channels_last ? shape.channels : shape.depth,
                  [&](int64_t first, std::span<float> tile) {
                    for_each_weight(shape, first, tile,
                                    [&](int64_t to, int64_t from, float weight) {
                                      through[from] += harm_[output][to] * weight * weight;
                                    });
                  });
    // A ReLU hides the noise wherever it is shut.
    const double open = plan_.tensors[output].range.value_or(Range()).min < 0 ? 1 : 0.5;
    for (size_t c = 0; c < through.size(); ++c) harm_[input][c] += open * through[c];

    const TensorConfig& config = *plan_.ops[id].scheme.weights;
    const double levels = grid_of(*config.type()).max;
    const auto level = [&](int64_t c) {
      return magnitude(input, c) / kActivationCrest * kLeftByFeedback;
    };
    if (config.granularity == Granularity::kTensor) {
      double energy = 0;
      for (size_t c = 0; c < through.size(); ++c) energy += std::pow(level(c), 2);
      NoiseSource& source = sources_.emplace_back();
      for (int64_t c = 0; c < shape.channels; ++c) {
        const bool depthwise = shape.group_inputs() == 1;
        const int64_t from = c / shape.group_channels();
        source.channels.push_back(
            {classes_.of[output][c], depthwise ? classes_.of[input][from] : ChannelClasses::kFixed,
             open * harm_[output][c] * shape.taps *
                 (depthwise ? std::pow(level(from), 2) : energy / shape.groups),
             model_.summary(weights, shape.axis).range(c).magnitude() / levels});
      }
    }
    if (shape.group_inputs() == 1) return;
    // Within a row, a column that shrinks is rounded more coarsely, and its input is larger too.
    NoiseSource& source = sources_.emplace_back(NoiseSource{.peaked = false});
    for (size_t c = 0; c < through.size(); ++c) {
      source.channels.push_back({classes_.of[input][c], ChannelClasses::kFixed,
                                 open * through[c] / static_cast<double>(through.size()),
                                 level(c) * kWeightCrest / levels});
    }
  }

  const PreparedModel& model_;
  const SubgraphPlan& plan_;
  const Statistics& statistics_;
  SubgraphId id_;
  const Subgraph& graph_;
  const ChannelClasses& classes_;
  /// For each channel, the outputs' relative noise that comes of noise of unit power in it.
  IdVector<TensorId, std::vector<double>> harm_;
  std::vector<NoiseSource> sources_;
};

}  // namespace

std::vector<float> choose_channel_factors(const PreparedModel& model, const Plan& plan,
                                          const Statistics& statistics, SubgraphId subgraph,
                                          const ChannelClasses& classes) {
  if (classes.count == 1) return {};
  return NoiseModel(model, plan, statistics, subgraph, classes).minimise();
}

}  // namespace ql
