#include "core/refine/equalise.h"

#include <cstring>

#include "core/algorithms/lazy_map.h"
#include "core/calibration/calibrate.h"
#include "core/numeric/half.h"
#include "core/refine/channel_factors.h"

namespace ql {
namespace {

/// Gives a constant new data in the type that it is stored in, which is computed when it is read.
void rescale_constant(const PreparedModel& opened, TensorRef constant, const LayerShape& shape,
                      std::vector<float> inputs, std::vector<float> outputs, Model& model) {
  const TensorRef source = opened.source(constant);
  const Tensor& stored = opened.model().tensor(source);
  const int64_t bytes = type_bits(stored.type) / 8;
  const int64_t row = shape.channels_last ? shape.channels : shape.depth;
  model.buffers[stored.buffer] = lazy_map(
      opened.values(constant), {row, row * bytes}, stored.elements() * bytes,
      [shape, bytes, inputs = std::move(inputs), outputs = std::move(outputs)](
          int64_t first, std::span<float> values, std::byte* out) {
        for_each_weight(shape, first, values, [&](int64_t to, int64_t from, float& weight) {
          weight *= outputs[to] / inputs[from];
        });
        if (bytes == sizeof(float)) {
          std::memcpy(out, values.data(), values.size_bytes());
          return;
        }
        for (const float value : values) {
          const uint16_t half = to_float16(value);
          std::memcpy(std::exchange(out, out + sizeof(half)), &half, sizeof(half));
        }
      });
}

void equalise_subgraph(const PreparedModel& opened, SubgraphId id, const ChannelClasses& classes,
                       const std::vector<float>& factors, Model& model, Refinement& result) {
  const auto factors_of = [&](TensorId tensor) {
    std::vector<float> own;
    for (const int32_t each : classes.of[tensor]) own.push_back(factors[each]);
    return own;
  };
  const auto changes = [&](TensorId tensor) {
    return std::ranges::any_of(classes.of[tensor],
                               [&](int32_t each) { return factors[each] != 1; });
  };
  for (const TensorId tensor : classes.of.ids()) {
    if (!changes(tensor)) continue;
    const std::vector<float>& own = result.channel_factors[{id, tensor}] = factors_of(tensor);
    if (const auto limit = model.subgraphs[id].limits.find(tensor);
        limit != model.subgraphs[id].limits.end()) {
      const Range shared = limit->second.ranges.front();
      limit->second.ranges.clear();
      for (const float factor : own)
        limit->second.ranges.push_back({shared.min * factor, shared.max * factor});
    }
  }
  for (const auto& [layer, shape] : classes.layers) {
    const Op& op = opened.model().op({id, layer});
    const TensorId input = op.inputs[shape.input];
    const TensorId output = op.outputs[0];
    if (changes(input) || changes(output)) {
      rescale_constant(opened, {id, op.inputs[shape.weights]}, shape, factors_of(input),
                       factors_of(output), model);
    }
    if (shape.bias >= 0 && changes(output)) {
      rescale_constant(opened, {id, op.inputs[shape.bias]},
                       {.channels = shape.channels, .depth = 1, .channels_last = true}, {1},
                       factors_of(output), model);
    }
  }
}

void rescale_statistics(TensorStatistics& tensor, const std::vector<float>& factors) {
  tensor.min = HUGE_VALF;
  tensor.max = -HUGE_VALF;
  for (size_t c = 0; c < factors.size(); ++c) {
    Range& channel = tensor.channels[c];
    channel = {channel.min * factors[c], channel.max * factors[c]};
    tensor.min = std::min(tensor.min, channel.min);
    tensor.max = std::max(tensor.max, channel.max);
  }
  tensor.min_sample = tensor.max_sample = -1;
}

}  // namespace

Refinement equalise(Refinement result, const PreparedModel& model, const Plan& plan,
                    const Statistics& statistics, const Samples& samples, Progress& progress) {
  Model rescaled = model.model();
  for (const SubgraphId id : rescaled.subgraphs.ids()) {
    progress.check();
    const ChannelClasses classes(model, plan, statistics, id);
    const std::vector<float> factors = choose_channel_factors(model, plan, statistics, id, classes);
    if (!factors.empty()) equalise_subgraph(model, id, classes, factors, rescaled, result);
  }
  if (result.channel_factors.empty()) return result;
  result.model = std::make_shared<const PreparedModel>(std::move(rescaled));

  const Statistics measured = calibrate(result.model->model(), samples, progress);
  Statistics::Contents contents = statistics.contents();
  for (const auto& [ref, factors] : result.channel_factors) {
    TensorStatistics& tensor = contents.tensors.at(ref);
    rescale_statistics(tensor, factors);
    const TensorStatistics* seen = measured.find(ref);
    tensor.histogram = seen != nullptr ? seen->histogram : Histogram();
  }
  result.statistics = std::make_shared<const Statistics>(std::move(contents));
  return result;
}

}  // namespace ql
