// Ops with weights: the weights' parameters, the bias, and the accumulator that sums them.

#include <cmath>

#include "core/analysis/verify_op.h"
#include "core/model/channel_summary.h"
#include "core/model/constants.h"

namespace ql {
namespace {

/// The scale of one output channel, however many scales the tensor has.
double channel_scale(const Tensor& tensor, size_t channel) {
  const std::vector<float>& scales = tensor.quantization.scales;
  return scales.empty() ? 0 : scales[channel < scales.size() ? channel : 0];
}

bool has_zero_points(const Tensor& tensor) {
  return std::ranges::any_of(tensor.quantization.zero_points, [](int64_t z) { return z != 0; });
}

bool check_weight_parameters(const CheckedOp& checked, int axis) {
  const Tensor& weights = checked[checked.weights];
  const Quantization& parameters = weights.quantization;
  // These two subtract a single zero point from their second operand.
  const bool subtracts =
      checked.type() == DataType::INT8 && !parameters.per_channel() &&
      weights.type == DataType::INT8 &&
      (checked.op.code == OpCode::BATCH_MATMUL || checked.op.code == OpCode::FULLY_CONNECTED);
  const bool blocks_shifted = parameters.blocks && parameters.blocks->zero_points.valid();
  if (checked.type() != DataType::UINT8 && !subtracts &&
      (has_zero_points(weights) || blocks_shifted)) {
    checked.error("weight-zero-point", "takes the zero points of {} to be 0, and they are not",
                  checked.name(checked.weights));
  }
  if (checked.target == Target::kLiteRt &&
      !std::ranges::all_of(parameters.scales, [](float scale) { return std::isnormal(scale); })) {
    checked.warn("xnnpack", "runs without XNNPACK, because a scale of {} is zero or subnormal",
                 checked.name(checked.weights));
  }
  if (checked.target == Target::kLiteRt && checked.op.code == OpCode::FULLY_CONNECTED &&
      checked.type() != DataType::INT16 &&
      int64_t{weights.shape.back()} * type_bits(weights.type) % 8 != 0) {
    checked.warn("xnnpack", "runs without XNNPACK, because its rows do not fill whole bytes");
  }
  if (!parameters.per_channel()) return true;
  if (!(checked.traits->weights.per_channel & checked.kernel())) {
    checked.error("per-channel", "reads only the first of the {} scales of {}",
                  parameters.scales.size(), checked.name(checked.weights));
  } else if (parameters.axis != axis) {
    checked.error("channel-axis",
                  "has its channels on axis {}, but the scales of {} are on axis {}", axis,
                  checked.name(checked.weights), parameters.axis);
  } else {
    return true;
  }
  return false;
}

/// The built-in kernel for constant matrices of at least 4 by 32 keeps weight + 7 in four bits. A
/// quantizer that uses -8 does so throughout, so the first rows tell.
void check_lowest_nibble(const CheckedOp& checked) {
  constexpr uint64_t kBytesRead = 64 << 10;
  const Tensor& weights = checked[checked.weights];
  if (checked.op.code != OpCode::FULLY_CONNECTED || checked.kernel() != kD4 ||
      !checked.model.is_constant(weights) || weights.shape.front() < 4 ||
      weights.shape.back() < 32 || weights.shape.back() % 2 != 0) {
    return;
  }
  const Buffer& stored = checked.model.buffers[weights.buffer];
  std::vector<uint8_t> pairs(
      std::min({stored.size(), storage_bytes(weights.type, weights.elements()), kBytesRead}));
  stored.read(0, std::as_writable_bytes(std::span(pairs)));
  if (std::ranges::none_of(pairs, [](uint8_t two) { return two % 16 == 8 || two / 16 == 8; }))
    return;
  checked.error("weight-range", "has int4 weights of -8, which its built-in kernel reads as +8");
}

bool check_bias_type(const CheckedOp& checked, int32_t channels) {
  const Tensor& bias = checked[checked.bias];
  DataType wanted = checked.is_static() ? DataType::INT32 : DataType::FLOAT32;
  if (checked.type() == DataType::INT16) {
    const auto declared = static_cast<DataType>(checked.option("quantized_bias_type"));
    if (declared != DataType::FLOAT32) {
      wanted = declared;
    } else if (bias.type == DataType::INT64) {
      wanted = bias.type;
    }
  }
  if (bias.type == wanted && bias.elements() == channels) return true;
  checked.error("bias-type", "needs a bias of {} {} values, but {} has {} of {}", channels,
                type_name(wanted), checked.name(checked.bias), bias.elements(),
                type_name(bias.type));
  return false;
}

/// The stored integers, without any scale; zeros if there are none to read.
std::vector<float> bias_integers(const CheckedOp& checked, int32_t channels) {
  std::vector<float> values(channels);
  if (checked.bias.valid() && checked.model.is_constant(checked[checked.bias])) {
    widen_to_float(checked[checked.bias].type,
                   dense_data(checked.model, {checked.ref.subgraph, checked.bias}).read_all(),
                   values);
  }
  return values;
}

/// Kernels add the bias to their sum as it is, so its step must be the sum's.
void check_bias_scale(const CheckedOp& checked, const std::vector<float>& integers) {
  const Tensor& bias = checked[checked.bias];
  const Tensor& weights = checked[checked.weights];
  if (has_zero_points(bias)) {
    checked.error("bias-scale", "takes the zero point of {} to be 0, and it is not",
                  checked.name(checked.bias));
  }
  const double step = checked.scale(checked.results.front());
  for (size_t c = 0; c < integers.size(); ++c) {
    const double wanted = checked.scale(checked.data.front()) * channel_scale(weights, c);
    const double gap = std::abs(channel_scale(bias, c) - wanted);
    // The second test is LiteRT's own, which only some of its kernels make.
    const bool shows = gap > 1e-5 * wanted && gap * std::abs(integers[c]) > step / 2;
    if (!shows && gap <= 0.02 * step) continue;
    return checked.error(
        "bias-scale",
        "adds channel {} of {} at scale {:.6g} (input times weights), but it has {:.6g}", c,
        checked.name(checked.bias), wanted, channel_scale(bias, c));
  }
}

/// Per channel, the sum of the weights' distances from their zero point, in steps.
std::vector<float> weight_sums(const CheckedOp& checked, int axis) {
  const Tensor& weights = checked[checked.weights];
  std::vector<float> sums =
      summarise_channels(real_data(checked.model, {checked.ref.subgraph, checked.weights}),
                         channels_along(weights.shape, axis))
          .magnitude;
  for (size_t c = 0; c < sums.size(); ++c) {
    if (sums[c] > 0) sums[c] /= static_cast<float>(channel_scale(weights, c));
  }
  return sums;
}

void check_accumulator(const CheckedOp& checked, int axis, const std::vector<float>& bias) {
  const Tensor& weights = checked[checked.weights];
  const bool wide = checked.type() == DataType::INT16;
  const bool long_sum =
      checked.option("quantized_bias_type") == static_cast<int64_t>(DataType::INT64) ||
      (checked.bias.valid() && checked[checked.bias].type == DataType::INT64);
  if (!checked.model.is_constant(weights)) return;
  const auto reach = [&](TensorId id) {
    const Grid grid = grid_for(checked[id].type);
    const int64_t zero = checked.zero_point(id);
    return static_cast<double>(std::max(grid.max - zero, zero - grid.min));
  };
  // The rescaling of a 64-bit sum takes 48 bits of it.
  const double limit = long_sum ? 0x1p47 : 0x1p31;
  const double input = reach(checked.data.front());
  const double depth = static_cast<double>(weights.elements()) / weights.shape[axis];
  const double largest_bias =
      std::abs(std::ranges::max(bias, {}, [](float b) { return std::abs(b); }));
  if (largest_bias + depth * input * reach(checked.weights) < limit) return;

  const std::vector<float> sums = weight_sums(checked, axis);
  for (size_t c = 0; c < sums.size(); ++c) {
    if (std::abs(bias[c]) + sums[c] * input < limit) continue;
    // Converters give int16 ops a 32-bit sum on purpose: real inputs stay far from the worst case.
    const bool remote = wide && std::abs(bias[c]) < limit / 2;
    return checked.report(
        remote ? Severity::kWarning : Severity::kError, "accumulator",
        fmt::format("can overflow the {}-bit sum of channel {}", long_sum ? 48 : 32, c));
  }
}

/// XNNPACK accepts such an op and then fails to build it, which fails the whole model.
void check_rescaling(const CheckedOp& checked) {
  if (checked.target != Target::kLiteRt || type_bits(checked.type()) != 8 ||
      checked.op.code == OpCode::BATCH_MATMUL) {
    return;
  }
  const double ratio = checked.scale(checked.data.front()) *
                       std::ranges::max(checked[checked.weights].quantization.scales) /
                       checked.scale(checked.results.front());
  if (ratio < 256) return;
  checked.error("multiplier", "rescales its sums by {:.3g}, and XNNPACK fails from 256 on", ratio);
}

}  // namespace

void check_weights(const CheckedOp& checked) {
  const bool is_static = checked.is_static();
  if (!is_static && !checked.is_dynamic()) return;
  if (is_static && checked.traits->rule != ScaleRule::kFree) return;
  const Tensor& weights = checked[checked.weights];
  const int axis = channel_axis(checked.op, weights);
  if (axis < 0 || axis >= std::ssize(weights.shape)) {
    return checked.error("malformed", "has weights of shape {}", format_shape(weights.shape));
  }
  const int32_t channels = weights.shape[axis];
  if (!check_weight_parameters(checked, axis)) return;
  check_lowest_nibble(checked);
  if (checked.bias.valid() && !check_bias_type(checked, channels)) return;
  if (!is_static || checked.data.empty() || checked.results.empty() || weights.elements() == 0 ||
      weights.quantization.scales.empty() || type_bits(weights.type) > 16) {
    return;
  }
  check_rescaling(checked);
  if (checked.op.code == OpCode::BATCH_MATMUL) return;
  const std::vector<float> bias = bias_integers(checked, channels);
  if (checked.bias.valid()) check_bias_scale(checked, bias);
  check_accumulator(checked, axis, bias);
}

}  // namespace ql
