#include "core/ops/recurrent.h"

namespace ql {
namespace {

bool has_activation(const Op& op, schema::ActivationFunctionType activation) {
  return op.options.has("fused_activation_function") &&
         op.options.integer("fused_activation_function") == static_cast<int64_t>(activation);
}

bool has_lstm_operands(const Subgraph& graph, const Op& op) {
  using L = LstmOperands;
  if (op.inputs.size() != L::kNorms && op.inputs.size() != L::kNorms + L::kGates) return false;
  for (int gate = 0; gate < L::kGates; ++gate) {
    // With coupled input and forget gates, the input gate has no operands.
    const bool present = gate > 0 || op.input(L::kInputWeights).valid();
    for (const int first : {L::kInputWeights, L::kRecurrentWeights, L::kBiases}) {
      if (op.input(first + gate).valid() != present) return false;
    }
    if (op.input(L::kNorms + gate).valid() != (present && L::has_norms(op))) return false;
  }
  return op.input(L::kOutputState).valid() && op.input(L::kCellState).valid() &&
         graph.tensors[op.inputs[L::kRecurrentWeights + 1]].shape.size() == 2;
}

std::optional<std::string> lstm_limit(const Subgraph& graph, const Op& op, Kernels kernel,
                                      Target target) {
  using L = LstmOperands;
  if (!has_lstm_operands(graph, op) || (op.options.has("diagonal_recurrent_tensors") &&
                                        op.options.flag("diagonal_recurrent_tensors"))) {
    return "it does not have the operands of a full LSTM";
  }
  if (kernel != kA8) return {};
  if (!has_activation(op, schema::ActivationFunctionType::TANH))
    return "its integer kernel always applies tanh, and it has another activation";
  const bool peepholes = op.input(L::kPeepholes + 1).valid();
  const Shape& recurrent = graph.tensors[op.inputs[L::kRecurrentWeights + 1]].shape;
  if (peepholes && recurrent[0] != recurrent[1])
    return "its integer kernel gets peepholes wrong where a projection changes the width";
  const bool plain = op.input(L::kInputWeights).valid() && !peepholes && !L::has_norms(op) &&
                     !op.input(L::kProjection).valid();
  if (!plain && (target == Target::kMicro || target == Target::kEthosU))
    return "LiteRT Micro has no coupled gates, peepholes, projection or layer normalisation";
  return {};
}

}  // namespace

bool is_lstm(OpCode code) {
  return code == OpCode::LSTM || code == OpCode::UNIDIRECTIONAL_SEQUENCE_LSTM;
}

Role recurrent_role(OpCode code, int operand) {
  using L = LstmOperands;
  if (operand == 0) return Role::kData;
  if (!is_lstm(code)) {
    if (operand == SvdfOperands::kBias) return Role::kBias;
    return operand == SvdfOperands::kState ? Role::kState : Role::kWeight;
  }
  if (operand == L::kOutputState || operand == L::kCellState) return Role::kState;
  const bool bias = operand >= L::kBiases && operand != L::kProjection && operand < L::kNorms;
  return bias ? Role::kBias : Role::kWeight;
}

std::optional<std::string> recurrent_limit(const Subgraph& graph, const Op& op, Kernels kernel,
                                           Target target) {
  using S = SvdfOperands;
  if (!op.input(0).valid() || op.outputs.size() != 1 || !op.outputs[0].valid())
    return "it does not have one input and one result";
  if (is_lstm(op.code)) return lstm_limit(graph, op, kernel, target);
  if (!op.input(S::kFeatureWeights).valid() || !op.input(S::kTimeWeights).valid() ||
      !op.input(S::kState).valid() || graph.tensors[op.inputs[S::kTimeWeights]].shape.size() != 2) {
    return "it lacks weights or state";
  }
  if (kernel == kA8 && !has_activation(op, schema::ActivationFunctionType::RELU))
    return "its integer kernel takes no other activation than RELU";
  return {};
}

}  // namespace ql
