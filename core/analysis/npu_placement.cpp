// Sources: `vela --supported-ops-report`, and Coral's page on models for the Edge TPU.

#include "core/analysis/npu_placement.h"

#include "core/analysis/verify_op.h"
#include "core/model/constants.h"

namespace ql {
namespace {

using CpuReason = std::optional<std::string>;

/// The values of a small constant operand, such as axes or paddings; empty if it is computed.
std::vector<float> parameter_values(const CheckedOp& checked, int operand) {
  const TensorId id = checked.op.input(operand);
  if (!id.valid() || !checked.model.is_constant(checked[id]) || checked[id].elements() > 64) {
    return {};
  }
  return real_data(checked.model, {checked.ref.subgraph, id}).read_all<float>();
}

/// Which axes of the first operand an op with a list of axes works along.
std::vector<bool> chosen_axes(const CheckedOp& checked) {
  const auto rank = static_cast<float>(checked[checked.data.front()].shape.size());
  std::vector<bool> chosen(static_cast<size_t>(rank));
  for (const float axis : parameter_values(checked, 1)) {
    if (axis >= -rank && axis < rank)
      chosen[static_cast<size_t>(axis < 0 ? axis + rank : axis)] = true;
  }
  return chosen;
}

/// The length of axis 0 to 3 of a shape that is padded in front to NHWC.
int64_t nhwc(const Shape& shape, int axis) {
  const int64_t index = std::ssize(shape) - 4 + axis;
  return index < 0 ? 1 : shape[index];
}

bool is_valid_padding(const CheckedOp& checked) {
  return checked.option("padding") == static_cast<int64_t>(schema::Padding::VALID);
}

bool is_dilated(const CheckedOp& checked) {
  return std::max(checked.option("dilation_w_factor"), checked.option("dilation_h_factor")) > 1;
}

CpuReason window_cause(const CheckedOp& checked) {
  const OpCode code = checked.op.code;
  const int64_t height = checked.option("filter_height");
  const int64_t width = checked.option("filter_width");
  if (height > 256 || height * width > 65536) return "its window is too large";
  // A pool over the whole image neither moves nor pads.
  const Shape& input = checked[checked.data.front()].shape;
  if (height == nhwc(input, 1) && width == nhwc(input, 2) && checked.option("stride_h") == height &&
      checked.option("stride_w") == width) {
    return std::nullopt;
  }
  if (std::max(checked.option("stride_w"), checked.option("stride_h")) > 3 &&
      (code == OpCode::DEPTHWISE_CONV_2D || !is_valid_padding(checked) || is_dilated(checked))) {
    return "its stride is above 3";
  }
  if (code == OpCode::AVERAGE_POOL_2D && !is_valid_padding(checked) &&
      std::max(height, width) > 8) {
    return "its padded window is larger than 8x8";
  }
  return std::nullopt;
}

CpuReason transposed_cause(const CheckedOp& checked, const Shape& input) {
  const Shape& filter = checked[checked.weights].shape;
  const int64_t down = checked.option("stride_h");
  const int64_t across = checked.option("stride_w");
  const auto flat = [&](int axis) { return nhwc(input, axis) == 1 && nhwc(filter, axis) == 1; };
  if (std::max(down, across) <= 2 && (down == across || flat(down == 1 ? 1 : 2))) return {};
  return "its strides are neither 1x1 nor 2x2";
}

CpuReason resize_cause(const CheckedOp& checked, const Shape& input, const Shape& output) {
  if (input == output || nhwc(input, 1) * nhwc(input, 2) == 1) return std::nullopt;
  const int64_t corner = checked.option("align_corners") != 0 ? 1 : 0;
  const bool only_doubles =
      checked.op.code == OpCode::RESIZE_BILINEAR && checked.option("half_pixel_centers") != 0;
  for (const int factor : {2, 4, 8}) {
    const auto fits = [&](int axis) {
      const int64_t from = nhwc(input, axis);
      const int64_t to = nhwc(output, axis);
      return (from == 1 && to == 1) || (from - corner) * factor == to - corner;
    };
    if (fits(1) && fits(2)) return std::nullopt;
    if (only_doubles) return "with half-pixel centres it must enlarge by 2";
  }
  return "it must enlarge both sides by 2, 4 or 8";
}

CpuReason mean_cause(const CheckedOp& checked, const Shape& input) {
  const std::vector<bool> reduced = chosen_axes(checked);
  if (nhwc(input, 0) != 1) return "its batch is not 1";
  if (!reduced.empty() && reduced.back() &&
      std::min({nhwc(input, 1), nhwc(input, 2), nhwc(input, 3)}) > 1) {
    return "it averages over the channels of an image";
  }
  int64_t count = 1;
  for (size_t axis = 0; axis < reduced.size(); ++axis) {
    if (reduced[axis] && input[axis] > 4096) return "it averages along more than 4096 values";
    count *= reduced[axis] ? input[axis] : 1;
  }
  if (count > (checked.type() == DataType::INT16 ? 1 << 16 : 1 << 24)) return "its sum is too long";
  return std::nullopt;
}

CpuReason ethos_u_cause(const CheckedOp& checked) {
  const Shape& input = checked[checked.data.front()].shape;
  const bool computed_weights =
      checked.weights.valid() && !checked.model.is_constant(checked[checked.weights]);
  for (const TensorId id : checked.data) {
    if (checked[id].shape.empty() && !checked.model.is_constant(checked[id])) {
      return "it has a computed operand without dimensions";
    }
  }
  switch (checked.op.code) {
    case OpCode::ARG_MAX:
      if (input.empty() || !chosen_axes(checked).back() || input.back() > 127) {
        return "it must search the last axis, of at most 127 values";
      }
      return std::nullopt;
    case OpCode::FULLY_CONNECTED:
      if (computed_weights && checked.type() == DataType::INT16) {
        return "its weights are computed and it is int16";
      }
      return std::nullopt;
    case OpCode::MEAN: return mean_cause(checked, input);
    case OpCode::RESIZE_BILINEAR:
    case OpCode::RESIZE_NEAREST_NEIGHBOR:
      if (checked.results.empty()) return "it has no result";
      return resize_cause(checked, input, checked[checked.results.front()].shape);
    case OpCode::SOFTMAX:
      if (nhwc(input, 1) * nhwc(input, 2) >= 65536) return "it has 65536 rows or more";
      return std::nullopt;
    case OpCode::STRIDED_SLICE: {
      const std::vector<float> strides = parameter_values(checked, 3);
      for (int i = 0; i < std::ssize(strides); ++i) {
        const int64_t from_end = std::ssize(strides) - i;
        if (strides[i] < 0 || (strides[i] > 1 && from_end != 2 && from_end != 3)) {
          return "it may stride only forwards, along height and width";
        }
      }
      return std::nullopt;
    }
    case OpCode::TRANSPOSE_CONV: return transposed_cause(checked, input);
    default: return window_cause(checked);
  }
}

CpuReason edge_tpu_cause(const CheckedOp& checked) {
  for (const TensorId id : checked.activations()) {
    const Shape& shape = checked[id].shape;
    if (shape.size() > 3 && element_count(std::span(shape).first(shape.size() - 3)) > 1) {
      return "only the last three dimensions may exceed 1";
    }
  }
  if (checked.weights.valid() && !checked.model.is_constant(checked[checked.weights])) {
    return "its weights are computed";
  }
  if (checked.option("dilation_w_factor") != checked.option("dilation_h_factor")) {
    return "its two dilations differ";
  }
  if (checked.traits != nullptr && checked.traits->rule != ScaleRule::kFree &&
      checked.option("fused_activation_function") != 0) {
    return "it has a fused activation";
  }
  return std::nullopt;
}

/// Whether the NPU has the op for its types, whatever its shapes.
bool npu_has(const CheckedOp& checked) {
  const OpCode code = checked.op.code;
  if (code == OpCode::UNIDIRECTIONAL_SEQUENCE_LSTM) return true;
  if (code == OpCode::QUANTIZE) return !checked.results.empty();
  if (checked.traits == nullptr) return false;
  const Kernels kernels =
      checked.target == Target::kEthosU ? checked.traits->ethos_u : checked.traits->edge_tpu;
  return kernels & (checked.type() == DataType::UINT8 ? kA8 : checked.kernel());
}

}  // namespace

bool has_open_shape(const Tensor& tensor) {
  const Shape& shape = tensor.shape_signature;
  return shape.size() > 1 && *std::min_element(shape.begin() + 1, shape.end()) < 0;
}

std::optional<std::string> why_on_cpu(const Model& model, OpRef ref, Target target) {
  std::vector<Finding> unused;
  const CheckedOp checked(model, ref, target, unused);
  for (const TensorId id : checked.activations()) {
    if (checked[id].type == DataType::FLOAT32) return "it has a float tensor";
    if (has_open_shape(checked[id])) return "it has an open shape";
  }
  if (checked.data.empty() || !checked.is_static()) return "it has no quantized operand";
  if (!npu_has(checked)) {
    return fmt::format("the NPU has no such op for {}", type_name(checked.type()));
  }
  if (checked.traits != nullptr && checked.traits->has_weights() && !checked.weights.valid()) {
    return "it has no weights";
  }
  for (const TensorId id : checked.op.inputs) {
    if (!id.valid() || model.is_constant(checked[id]) || type_bits(checked[id].type) <= 16)
      continue;
    // The result's stored shape says all that a reshape needs.
    if (checked.op.code != OpCode::RESHAPE) return checked.name(id) + " is not a constant";
  }
  return target == Target::kEthosU ? ethos_u_cause(checked) : edge_tpu_cause(checked);
}

}  // namespace ql
