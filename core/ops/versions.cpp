#include "core/ops/versions.h"

#include "core/ops/op_table.h"

namespace ql {
namespace {

bool is_set(const Op& op, std::string_view field) {
  return op.options.has(field) && op.options.integer(field) != 0;
}

int dequantize_version(const Tensor& input) {
  switch (input.type) {
    case DataType::INT2: return 7;
    case DataType::INT4: return 6;
    case DataType::INT16:
    case DataType::FLOAT16: return 3;
    case DataType::INT8: return input.quantization.per_channel() ? 5 : 2;
    default: return 1;
  }
}

int dynamic_version(const Op& op, const Tensor& weights) {
  const bool per_channel = weights.quantization.per_channel();
  const bool asymmetric = is_set(op, "asymmetric_quantize_inputs");
  switch (op.code) {
    case OpCode::BATCH_MATMUL: return asymmetric ? 4 : 1;
    case OpCode::CONV_2D: return weights.type == DataType::INT4 ? 7 : per_channel ? 5 : 2;
    case OpCode::DEPTHWISE_CONV_2D: return per_channel ? 6 : 4;
    case OpCode::EMBEDDING_LOOKUP:
      return weights.type == DataType::INT2                  ? 5
             : weights.type == DataType::INT4 || per_channel ? 4
                                                             : 3;
    case OpCode::FULLY_CONNECTED:
      if (weights.type == DataType::INT2) return 14;
      return per_channel || weights.type == DataType::INT4 ? 12 : asymmetric ? 9 : 3;
    case OpCode::LSTM: return asymmetric ? 4 : 3;
    case OpCode::SVDF: return asymmetric ? 4 : 2;
    case OpCode::RNN:
    case OpCode::UNIDIRECTIONAL_SEQUENCE_LSTM:
    case OpCode::UNIDIRECTIONAL_SEQUENCE_RNN: return asymmetric ? 3 : 2;
    default: return 2;
  }
}

/// What the weights and the bias add to the version of a static op.
int static_weights_version(const Op& op, DataType activations, const Tensor& weights) {
  const bool typed_bias = activations == DataType::INT16 && is_set(op, "quantized_bias_type");
  const bool narrow = weights.type == DataType::INT4;
  switch (op.code) {
    case OpCode::CONV_2D: return typed_bias ? 8 : narrow ? 7 : 1;
    case OpCode::FULLY_CONNECTED:
      if (narrow) return activations == DataType::INT16 ? 13 : 10;
      return typed_bias ? 11 : 1;
    case OpCode::TRANSPOSE_CONV: return typed_bias ? 5 : op.input(3).valid() ? 3 : 1;
    // Version 7 announces int4 here, but the reference kernels, which run it, stop at version 6.
    case OpCode::DEPTHWISE_CONV_2D: return narrow ? 6 : 1;
    default: return 1;
  }
}

/// Version 3 added multipliers of 1 and more.
bool has_large_multiplier(const Subgraph& graph, const Op& op) {
  const auto scale = [&](TensorId id) {
    if (!id.valid() || graph.tensors[id].quantization.scales.empty()) return 0.0F;
    return graph.tensors[id].quantization.scales.front();
  };
  return scale(op.input(0)) * scale(op.input(1)) >= scale(op.outputs.front());
}

}  // namespace

int version_for_types(const Subgraph& graph, const Op& op) {
  if (op.outputs.empty() || !op.outputs.front().valid()) return 1;
  if (op.code == OpCode::QUANTIZE)
    return graph.tensors[op.outputs.front()].type == DataType::INT16 ? 2 : 1;
  if (op.code == OpCode::DEQUANTIZE) {
    return op.input(0).valid() ? dequantize_version(graph.tensors[op.input(0)]) : 1;
  }
  const OpTraits* traits = find_traits(op.code);
  if (traits == nullptr) return 1;

  DataType activations = graph.tensors[op.outputs.front()].type;
  for (int i = 0; i < std::ssize(op.inputs); ++i) {
    if (op.inputs[i].valid() && role_of(graph, op, i) == Role::kData) {
      activations = graph.tensors[op.inputs[i]].type;
    }
  }
  const TensorId weights = op.input(traits->weights.operand);
  if (activations != DataType::INT8 && activations != DataType::INT16) {
    const bool dynamic = weights.valid() && graph.tensors[weights].is_quantized();
    return dynamic && activations == DataType::FLOAT32 ? dynamic_version(op, graph.tensors[weights])
                                                       : 1;
  }
  int version = activations == DataType::INT8 ? traits->int8_version : traits->int16_version;
  if (weights.valid()) {
    version = std::max(version, static_weights_version(op, activations, graph.tensors[weights]));
  }
  if (op.code == OpCode::MUL && has_large_multiplier(graph, op)) version = std::max(version, 3);
  return std::max(version, 1);
}

}  // namespace ql
