// The integer kernels of LSTM and SVDF assume most of their scales, and check few of them.

#include <cmath>

#include "core/analysis/verify_op.h"
#include "core/ops/recurrent.h"

namespace ql {
namespace {

void check_recurrent_bias(const CheckedOp& checked, int operand, double assumed) {
  const TensorId bias = checked.op.input(operand);
  if (!bias.valid() || std::abs(checked.scale(bias) - assumed) <= assumed / 100) return;
  checked.error("bias-scale", "reads {} at the scale {:.3g}, but it has {:.3g}", checked.name(bias),
                assumed, checked.scale(bias));
}

void check_integer_lstm(const CheckedOp& checked) {
  using L = LstmOperands;
  const Op& op = checked.op;
  // The form with twelve intermediates has 8-bit gates, which these rules do not describe.
  if (op.code == OpCode::LSTM && op.intermediates.size() == 12) return;
  const auto has_scale = [&](TensorId id) { return id.valid() && checked.scale(id) > 0; };
  if (op.intermediates.size() != L::kInnerHidden + 1 || !has_scale(op.intermediates.back()) ||
      (L::has_norms(op) && !std::ranges::all_of(op.intermediates, has_scale))) {
    return checked.error("missing-scale", "lacks one of its five intermediates, or its scale");
  }
  const TensorId state = op.inputs[L::kOutputState];
  if (!same_meaning(checked[state], checked[op.outputs[0]])) {
    checked.error("same-scale", "copies its state, which is {}, to its result, which is {}",
                  describe_stored(checked[state]), describe_stored(checked[op.outputs[0]]));
  }
  const double hidden = checked.scale(op.intermediates.back());
  if (!op.input(L::kProjection).valid() && std::abs(hidden / checked.scale(state) - 1) > 0.002) {
    checked.error("same-scale", "writes its state at the scale {:.3g}, and reads it at {:.3g}",
                  hidden, checked.scale(state));
  }
  const double cell = checked.scale(op.inputs[L::kCellState]);
  if (cell < L::kFinestCellScale || cell > L::kCoarsestCellScale ||
      std::abs(std::log2(cell) - std::round(std::log2(cell))) > 1e-3) {
    checked.error("fixed-scale",
                  "has a cell scale of {:.3g}, not a power of two from 2^-15 to 2^-9", cell);
  }
  for (int gate = op.input(L::kInputWeights).valid() ? 0 : 1; gate < L::kGates; ++gate) {
    check_recurrent_bias(
        checked, L::kBiases + gate,
        L::has_norms(op)
            ? L::kNormalisedScale * checked.scale(op.inputs[L::kNorms + gate])
            : checked.scale(op.inputs[0]) * checked.scale(op.inputs[L::kInputWeights + gate]));
  }
  if (const TensorId projection = op.input(L::kProjection); projection.valid())
    check_recurrent_bias(checked, L::kProjectionBias, hidden * checked.scale(projection));
}

void check_integer_svdf(const CheckedOp& checked) {
  using S = SvdfOperands;
  const Op& op = checked.op;
  check_recurrent_bias(
      checked, S::kBias,
      checked.scale(op.inputs[S::kState]) * checked.scale(op.inputs[S::kTimeWeights]));
  if (checked.zero_point(op.outputs[0]) != -128) {
    checked.error("zero-point", "applies its RELU only by saturating, which needs zero point -128");
  }
}

}  // namespace

void check_recurrent(const CheckedOp& checked) {
  const Op& op = checked.op;
  const bool integer = checked.is_static() && checked.type() == DataType::INT8;
  if (checked.traits == nullptr || (!integer && !checked.is_dynamic())) return;
  if (integer && !(checked.traits->litert & kA8))
    return checked.error("no-kernel", "has no kernel in LiteRT for int8 activations");
  if (integer) {
    if (const auto limit = recurrent_limit(checked.graph, op, kA8, checked.target))
      return checked.error("kernel-limit", "cannot run as it is quantized: {}", *limit);
  }
  for (const TensorId id : op.inputs) {
    if (!id.valid() || !checked[id].quantization.per_channel()) continue;
    return checked.error("per-channel", "reads only one scale for all of {}", checked.name(id));
  }
  if (integer) (is_lstm(op.code) ? check_integer_lstm : check_integer_svdf)(checked);
}

}  // namespace ql
