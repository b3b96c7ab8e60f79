#include "core/ops/kernel_limits.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

namespace ql {
namespace {

using Limit = std::optional<std::string>;

int weight_bits(Kernels kernel) {
  if (kernel & (kD2 | kD2B)) return 2;
  return kernel & (kW4A8 | kW4A16 | kD4 | kD4B) ? 4 : 8;
}

Limit weights_limit(const Op& op, const Shape& shape, KernelUse use) {
  if (shape.empty()) return std::nullopt;
  const int bits = weight_bits(use.kernel);
  const bool packed_rows =
      op.code == OpCode::FULLY_CONNECTED || op.code == OpCode::EMBEDDING_LOOKUP;
  if (packed_rows && int64_t{shape.back()} * bits % 8 != 0) {
    return fmt::format("its rows of {} weights do not fill whole bytes at {} bits", shape.back(),
                       bits);
  }
  return std::nullopt;
}

}  // namespace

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

Limit kernel_limit(const Subgraph& graph, const Op& op, KernelUse use) {
  const OpTraits& traits = *find_traits(op.code);
  if (const TensorId weights = op.input(traits.weights.operand); weights.valid()) {
    if (Limit limit = weights_limit(op, graph.tensors[weights].shape, use)) return limit;
  }
  for (const TensorId id : op.inputs) {
    if (traits.most_dimensions > 0 && id.valid() &&
        std::ssize(graph.tensors[id].shape) > traits.most_dimensions) {
      return fmt::format("its integer kernel takes at most {} dimensions", traits.most_dimensions);
    }
  }
  return std::nullopt;
}

bool is_comparison(OpCode code) {
  return code == OpCode::EQUAL || code == OpCode::NOT_EQUAL || code == OpCode::LESS ||
         code == OpCode::LESS_EQUAL || code == OpCode::GREATER || code == OpCode::GREATER_EQUAL;
}

Limit comparison_limit(DataType type, double scale) {
  if (scale >= 1)
    return fmt::format("its kernel cannot apply a scale of {:.3g}, or any from 1 on", scale);
  // Below a range of 1/4, fewer than 64 values stay apart.
  if (std::ldexp(scale, type_bits(type)) >= 0.25) return std::nullopt;
  return fmt::format("its kernel rounds to multiples of 1/256, and the whole range is {:.3g}",
                     std::ldexp(scale, type_bits(type)));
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
  if (target == Target::kMicro || target == Target::kEthosU) {
    return name == "CIRCULAR_BUFFER" || name == "ethos-u" || name.starts_with("Signal");
  }
  return name == "aeq.hadamard_rotation" || name == "AudioSpectrogram" || name == "Mfcc" ||
         name == "NumericVerify";
}

}  // namespace ql
