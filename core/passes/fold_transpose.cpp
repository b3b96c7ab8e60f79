// A constant that is rearranged on every run is stored rearranged. Scales per channel follow their
// axis. Other users keep the constant as it was.
//
//   weights [3,8] - TRANSPOSE - op    =>    weights [8,3] - op
//
// The same goes for RESHAPE, SQUEEZE and EXPAND_DIMS.

#include "core/model/constants.h"
#include "core/passes/rearrangement.h"
#include "core/passes/rewrite.h"

namespace ql {
namespace {

void fold_rearrangement(Rewrite& rewrite, const Rewrite::Match& match) {
  const auto [op, input, output] = match;
  if (!rewrite.is_constant(input)) {
    const auto unpacking = rewrite.producer(input, OpCode::DEQUANTIZE);
    if (unpacking && rewrite.is_constant(unpacking->input))
      rewrite.leave(op, "its constant is behind a DEQUANTIZE, which fold-dequantize removes");
    return;
  }
  if (rewrite.is_output(output)) return rewrite.leave(op, "its result is an output");
  const auto change = Rearrangement::of(rewrite.model(), op);
  if (!change) {
    return rewrite.leave(op, "its permutation or shape is computed, or does not fit its result");
  }
  const auto parameters = change->parameters_after(rewrite[input].quantization);
  if (!parameters) {
    return rewrite.leave(op, "the constant's scales could not describe the rearranged values");
  }
  // The kernels copy integers, so consumers read them with the result's parameters.
  Tensor& result = rewrite[output];
  if (result.is_quantized() && (result.quantization.scales != parameters->scales ||
                                result.quantization.zero_points != parameters->zero_points)) {
    return rewrite.leave(op, "its result has other scales than the constant");
  }
  result.buffer = rewrite.derive(input, change->permutation, [&] {
    return change->apply(dense_data(rewrite.model(), match.input), result.type);
  });
  result.quantization = *parameters;
  result.shape_signature.clear();
  rewrite.remove(op, "becomes a constant of shape " + format_shape(result.shape));
}

}  // namespace

Rewritten fold_transpose(const Model& model) {
  using enum schema::BuiltinOperator;
  Rewrite rewrite(model);
  for (const auto& match : rewrite.matches({TRANSPOSE, RESHAPE, SQUEEZE, EXPAND_DIMS}))
    fold_rearrangement(rewrite, match);
  return std::move(rewrite).finish();
}

}  // namespace ql
