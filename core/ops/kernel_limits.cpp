#include "core/ops/kernel_limits.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

namespace ql {
namespace {

using Breach = std::optional<std::string>;

constexpr Kernels kDynamicKernels = kD8 | kD4 | kD2 | kD4B | kD2B;

bool runs_on_micro(Target target) { return target == Target::kMicro || target == Target::kEthosU; }

Breach blockwise_product_limit(const Op& op, const Shape& weights) {
  if (weights.front() < 4) return "the built-in kernel reads blocks only for 4 units or more";
  if (op.options.has("fused_activation_function") && op.options.flag("fused_activation_function")) {
    return "the built-in kernel for blocks leaves out a fused activation";
  }
  return std::nullopt;
}

Breach dynamic_limit(const Op& op, const Shape& input, const Shape& weights, KernelUse use) {
  const int bits = weight_bits(use.kernel);
  switch (op.code) {
    case OpCode::BATCH_MATMUL:
      if (std::max(input.size(), weights.size()) <= 4) return std::nullopt;
      return "its dynamic kernel is wrong for more than 4 dimensions";
    case OpCode::CONV_2D:
      if (use.per_channel || input.empty() || input.back() == weights.back()) return std::nullopt;
      return "its dynamic kernel needs a scale per channel when there are groups";
    case OpCode::DEPTHWISE_CONV_2D:
      if (use.per_channel || weights.back() == 1) return std::nullopt;
      return "its dynamic kernel reads a scale per channel, whether or not they are there";
    case OpCode::EMBEDDING_LOOKUP:
      if (element_count(std::span(weights).subspan(1)) * bits % 8 == 0) return std::nullopt;
      return fmt::format("its rows do not fill whole bytes at {} bits", bits);
    case OpCode::FULLY_CONNECTED:
      return use.kernel == kD4B ? blockwise_product_limit(op, weights) : std::nullopt;
    default: return std::nullopt;
  }
}

}  // namespace

int weight_bits(Kernels kernel) {
  if (kernel & (kD2 | kD2B)) return 2;
  return kernel & (kW4A8 | kW4A16 | kD4 | kD4B) ? 4 : 8;
}

Kernels kernel_of(int activation_bits, int weight_bits, bool blocks) {
  if (activation_bits == 0) {
    if (weight_bits == 8) return blocks ? kNoKernel : kD8;
    if (weight_bits == 4) return blocks ? kD4B : kD4;
    return weight_bits != 2 ? kNoKernel : blocks ? kD2B : kD2;
  }
  if (blocks || (activation_bits != 8 && activation_bits != 16)) return kNoKernel;
  const bool wide = activation_bits == 16;
  if (weight_bits == 8) return wide ? kA16 : kA8;
  return weight_bits != 4 ? kNoKernel : wide ? kW4A16 : kW4A8;
}

Breach kernel_limit(const Subgraph& graph, const Op& op, KernelUse use) {
  if (op.options.has("fused_activation_function") && !is_recurrent(op.code) &&
      op.options.choice<schema::ActivationFunctionType>("fused_activation_function") >
          schema::ActivationFunctionType::RELU6 &&
      !(use.kernel & kDynamicKernels)) {
    return "its static kernel can fuse only activations that clamp";
  }
  if (!(use.kernel & kDynamicKernels)) return std::nullopt;
  const TensorId weights = op.input(find_traits(op.code)->weights.operand);
  if (!weights.valid() || !op.input(0).valid() || graph.tensors[weights].shape.empty()) return {};
  return dynamic_limit(op, graph.tensors[op.input(0)].shape, graph.tensors[weights].shape, use);
}

Breach micro_limit(const Subgraph& graph, const Op& op, KernelUse use) {
  if (!op.input(0).valid() || op.outputs.empty() || !op.outputs[0].valid()) return std::nullopt;
  const Tensor& input = graph.tensors[op.input(0)];
  const Tensor& result = graph.tensors[op.outputs[0]];
  const int rank = find_traits(op.code)->micro_dimensions;
  if (rank > 0 && std::ssize(input.shape) > rank) {
    return fmt::format("LiteRT Micro's kernel takes at most {} dimensions", rank);
  }
  switch (op.code) {
    case OpCode::ARG_MAX:
    case OpCode::ARG_MIN:
      if (result.type == DataType::INT32) return std::nullopt;
      return "LiteRT Micro writes only int32 indices";
    case OpCode::BATCH_MATMUL:
      if (use.kernel != kA16 || !use.narrow_weights) return std::nullopt;
      return "LiteRT Micro cannot multiply int16 activations by int8 weights here";
    case OpCode::EMBEDDING_LOOKUP:
    case OpCode::FULLY_CONNECTED:
      if (!use.per_channel || !(use.kernel & (kW4A8 | kD8))) return std::nullopt;
      return "LiteRT Micro reads only one scale for such weights, so they must be per-tensor";
    case OpCode::SPACE_TO_BATCH_ND:
      if (use.kernel == kNoKernel || input.elements() == result.elements()) return std::nullopt;
      return "LiteRT Micro does not pad with the zero point";
    default: return std::nullopt;
  }
}

bool can_quantize(DataType from, DataType to, Target target) {
  using enum schema::TensorType;
  const bool micro = runs_on_micro(target);
  if (micro && (from == UINT8 || to == UINT8)) return from == INT8 || to == INT8;
  switch (from) {
    case FLOAT32:
      return to == INT8 || to == UINT8 || to == INT16 || (!micro && (to == INT4 || to == UINT4));
    case INT8:
    case UINT8: return to == INT8 || to == UINT8 || to == INT16 || (micro && to == INT32);
    case INT16: return to == INT8 || to == INT16 || to == INT32;
    case INT32: return to == INT8 || to == INT16;
    default: return false;
  }
}

bool is_comparison(OpCode code) {
  return code == OpCode::EQUAL || code == OpCode::NOT_EQUAL || code == OpCode::LESS ||
         code == OpCode::LESS_EQUAL || code == OpCode::GREATER || code == OpCode::GREATER_EQUAL;
}

Breach comparison_limit(DataType type, double scale) {
  if (scale >= 1)
    return fmt::format("its kernel cannot apply a scale of {:.3g}, or any from 1 on", scale);
  // Below a range of 1/4, fewer than 64 values stay apart.
  if (std::ldexp(scale, type_bits(type)) >= 0.25) return std::nullopt;
  return fmt::format("its kernel rounds to multiples of 1/256, and the whole range is {:.3g}",
                     std::ldexp(scale, type_bits(type)));
}

bool vela_fails_on(OpCode code) {
  return is_comparison(code) || code == OpCode::SELECT || code == OpCode::SELECT_V2;
}

bool is_recurrent(OpCode code) {
  using enum schema::BuiltinOperator;
  return code == LSTM || code == UNIDIRECTIONAL_SEQUENCE_LSTM ||
         code == BIDIRECTIONAL_SEQUENCE_LSTM || code == RNN ||
         code == UNIDIRECTIONAL_SEQUENCE_RNN || code == BIDIRECTIONAL_SEQUENCE_RNN || code == SVDF;
}

bool micro_has(OpCode code) {
  using enum schema::BuiltinOperator;
  // Besides these, it has every op that has a Micro kernel in the table.
  constexpr std::array kOthers = {ADD_N,
                                  ASSIGN_VARIABLE,
                                  BROADCAST_ARGS,
                                  CALL_ONCE,
                                  CAST,
                                  CEIL,
                                  COS,
                                  CUMSUM,
                                  DEQUANTIZE,
                                  DIV,
                                  EXP,
                                  FLOOR,
                                  FLOOR_DIV,
                                  FLOOR_MOD,
                                  IF,
                                  L2_POOL_2D,
                                  LOG,
                                  LOGICAL_AND,
                                  LOGICAL_NOT,
                                  LOGICAL_OR,
                                  NEG,
                                  QUANTIZE,
                                  READ_VARIABLE,
                                  REDUCE_ALL,
                                  ROUND,
                                  SIN,
                                  SQRT,
                                  SQUARE,
                                  SVDF,
                                  UNIDIRECTIONAL_SEQUENCE_LSTM,
                                  VAR_HANDLE,
                                  WHILE,
                                  ZEROS_LIKE};
  const OpTraits* traits = find_traits(code);
  return (traits != nullptr && traits->micro != kNoKernel) || std::ranges::count(kOthers, code) > 0;
}

bool is_registered_custom_op(std::string_view name, Target target) {
  if (name == "TFLite_Detection_PostProcess") return true;
  if (runs_on_micro(target)) {
    return name == "CIRCULAR_BUFFER" || name == "ethos-u" || name.starts_with("Signal");
  }
  return name == "aeq.hadamard_rotation" || name == "AudioSpectrogram" || name == "Mfcc" ||
         name == "NumericVerify";
}

}  // namespace ql
