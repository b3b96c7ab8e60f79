#include "core/ops/saturation.h"

#include "core/ops/op_table.h"

namespace ql {

Range values_told_apart(OpCode code) {
  constexpr float kEndless = HUGE_VALF;
  switch (code) {
    case OpCode::RELU: return {0, kEndless};
    case OpCode::RELU6: return {0, 6};
    case OpCode::RELU_0_TO_1: return {0, 1};
    case OpCode::RELU_N1_TO_1: return {-1, 1};
    case OpCode::HARD_SWISH: return {-3, kEndless};
    case OpCode::GELU: return {-4, kEndless};
    case OpCode::LOGISTIC: return {-6.5F, 6.5F};
    case OpCode::TANH: return {-3.25F, 3.25F};
    default: return kAllValues;
  }
}

bool only_clamps(OpCode code) {
  return code == OpCode::RELU || code == OpCode::RELU6 || code == OpCode::RELU_0_TO_1 ||
         code == OpCode::RELU_N1_TO_1;
}

NeededValues::NeededValues(const Subgraph& graph, const Connectivity& links, Facts facts)
    : graph_(graph),
      links_(links),
      facts_(std::move(facts)),
      needed_(graph.tensors.size(), kAllValues) {}

Range NeededValues::find(TensorId tensor) {
  std::optional<Range> needed;
  for (const ConsumerOperand consumer : links_.consumers(tensor)) {
    const Range own = consumer.is_graph_output() ? kAllValues : needed_by(consumer);
    needed = needed ? needed->joined(own) : own;
  }
  return needed_[tensor] = needed.value_or(kAllValues);
}

Range NeededValues::needed_by(ConsumerOperand consumer) const {
  const Op& op = graph_.ops[consumer.op];
  const auto is_real = [&](TensorId id) {
    return id.valid() &&
           (graph_.tensors[id].type == DataType::FLOAT32 || graph_.tensors[id].is_quantized());
  };
  if (op.outputs.empty() || !std::ranges::all_of(op.outputs, is_real)) return kAllValues;
  Range results = needed_[op.outputs.front()];
  for (const TensorId output : op.outputs) results = results.joined(needed_[output]);

  const bool averages = op.code == OpCode::AVERAGE_POOL_2D || op.code == OpCode::RESIZE_BILINEAR;
  if (only_clamps(op.code) || op.code == OpCode::QUANTIZE || (shares_scale(op.code) && !averages))
    return results.within(values_told_apart(op.code));
  if (op.code == OpCode::ADD && op.inputs.size() == 2 && op.inputs[1 - consumer.operand].valid()) {
    const std::optional<Range> other = facts_.range(op.inputs[1 - consumer.operand]);
    const bool bounded = other && std::isfinite(other->width());
    return bounded ? Range{results.min - other->max, results.max - other->min} : kAllValues;
  }
  return facts_.is_coarse(op.outputs.front()) ? values_told_apart(op.code) : kAllValues;
}

}  // namespace ql
