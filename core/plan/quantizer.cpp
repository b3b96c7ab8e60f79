#include "core/plan/quantizer.h"

#include <cmath>

#include "core/model/channel_summary.h"

namespace ql {
namespace {

/// FAKE_QUANT moves its range by up to half a step, so that zero lies on the grid.
std::optional<TrainedGrid> nudged_grid(const Options& options) {
  if (!options.has("num_bits")) return {};
  const int64_t bits = options.integer("num_bits");
  if (bits < 2 || bits > 16) return {};
  Grid grid = Grid::of(static_cast<int>(bits));
  grid.min += options.flag("narrow_range") ? 1 : 0;
  const auto steps = static_cast<float>(grid.max - grid.min);
  const float scale = (options.real("max") - options.real("min")) / steps;
  if (!std::isnormal(scale) || scale < 0) return {};
  const float below_zero = std::clamp(std::round(-options.real("min") / scale), 0.0F, steps);
  return TrainedGrid{static_cast<int>(bits), grid,
                     Quantization::per_tensor(scale, grid.min + static_cast<int>(below_zero))};
}

}  // namespace

std::optional<TrainedGrid> TrainedGrid::of(const Tensor& tensor) {
  const int bits = type_bits(tensor.type);
  const Quantization& stored = tensor.quantization;
  if (!tensor.is_quantized() || bits > 16 || stored.blocks || quantization_problem(tensor) ||
      !std::ranges::all_of(stored.scales, [](float s) { return std::isnormal(s) && s > 0; })) {
    return {};
  }
  TrainedGrid result = {bits, Grid::of(bits), {stored.scales, stored.zero_points}};
  if (stored.per_channel() && tensor.shape.size() > 1) result.parameters.axis = stored.axis;
  result.parameters.zero_points.resize(stored.scales.size(), stored.zero_points[0]);
  for (int64_t& zero_point : result.parameters.zero_points) {
    if (!is_signed_integer(tensor.type)) zero_point += result.grid.min;
    if (zero_point < result.grid.min || zero_point > result.grid.max) return {};
  }
  return result;
}

std::optional<TrainedGrid> TrainedGrid::of(const Subgraph& graph, const Op& op) {
  if (!op.input(0).valid() || op.outputs.size() != 1 || !op.outputs[0].valid()) return {};
  const Tensor& input = graph.tensors[op.inputs[0]];
  const Tensor& output = graph.tensors[op.outputs[0]];
  switch (op.code) {
    case OpCode::QUANTIZE: return of(output);
    case OpCode::DEQUANTIZE: return output.type == DataType::FLOAT32 ? of(input) : std::nullopt;
    case OpCode::FAKE_QUANT:
      if (input.type != DataType::FLOAT32 || output.type != DataType::FLOAT32) return {};
      return nudged_grid(op.options);
    default: return {};
  }
}

bool TrainedGrid::symmetric() const {
  return std::ranges::all_of(parameters.zero_points, [](int64_t zero) { return zero == 0; });
}

void TrainedGrid::round(const Shape& shape, std::span<float> values) const {
  const Channels channels = channels_along(shape, parameters.per_channel() ? parameters.axis : -1);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int64_t channel = i / channels.run % channels.count;
    const float scale = parameters.scales[channel];
    const int64_t zero = parameters.zero_points[channel];
    values[i] =
        scale * std::clamp(std::round(values[i] / scale), static_cast<float>(grid.min - zero),
                           static_cast<float>(grid.max - zero));
  }
}

}  // namespace ql
