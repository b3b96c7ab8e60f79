// A constant that is widened on every run is stored as float32. Other users keep the narrow
// constant, dense layers with dynamic-range kernels among them.
//
//   int8 weights - DEQUANTIZE - op             =>    float weights - op
//   int8 table - GATHER - DEQUANTIZE - op      =>    float table - GATHER - op

#include "core/model/constants.h"
#include "core/passes/rewrite.h"

namespace ql {
namespace {

/// Why a constant has no float32 values to give; nothing if it has.
std::optional<std::string> why_not_real(const Tensor& constant) {
  if (constant.is_quantized()) return quantization_problem(constant);
  if (constant.type == DataType::FLOAT16 || constant.type == DataType::BFLOAT16) return {};
  return "it has no scales";
}

BufferId widened(Rewrite& rewrite, TensorRef constant) {
  return rewrite.derive(constant, {}, [&] { return real_data(rewrite.model(), constant); });
}

void fold_constant(Rewrite& rewrite, const Rewrite::Match& match) {
  const auto [op, input, output] = match;
  if (rewrite.is_output(output)) return rewrite.leave(op, "its result is an output");
  if (const auto problem = why_not_real(rewrite[input]))
    return rewrite.leave(op, "its constant cannot be read: " + *problem);
  rewrite[output].buffer = widened(rewrite, input);
  rewrite[output].shape = rewrite[input].shape;
  rewrite[output].shape_signature.clear();
  rewrite.remove(op, "of " + type_name(rewrite[input].type) + " becomes a float32 constant");
}

void fold_gather(Rewrite& rewrite, const Rewrite::Match& match, const Rewrite::Match& gather) {
  const auto [op, rows, output] = match;
  const Tensor table = rewrite[gather.input];
  if (rewrite.links(op.subgraph).consumers(rows.tensor).size() != 1)
    return rewrite.leave(op, "the rows that GATHER picks have another use");
  if (const auto problem = why_not_real(table))
    return rewrite.leave(op, "the table cannot be read: " + *problem);
  // GATHER copies integers, so today they are read with the parameters of its result.
  const Quantization& picked = rewrite[rows].quantization;
  if (table.is_quantized() && (picked.scales.size() != 1 ||  //
                               picked.scales != table.quantization.scales ||
                               picked.zero_points != table.quantization.zero_points)) {
    return rewrite.leave(op, "the table and the rows picked from it do not have one scale");
  }
  const BufferId buffer = widened(rewrite, gather.input);
  rewrite[gather.op].inputs[0] =
      rewrite.model().subgraphs[op.subgraph].tensors.add({.name = table.name + "_float32",
                                                          .shape = table.shape,
                                                          .buffer = buffer,
                                                          .has_rank = table.has_rank,
                                                          .origin = table.origin});
  rewrite[gather.op].outputs[0] = output.tensor;
  rewrite.remove(op, "goes, and the GATHER before it reads a float32 table");
}

}  // namespace

Rewritten fold_dequantize(const Model& model) {
  Rewrite rewrite(model);
  for (const auto& match : rewrite.matches({OpCode::DEQUANTIZE})) {
    if (rewrite[match.output].type != DataType::FLOAT32) continue;
    const auto gather = rewrite.producer(match.input, OpCode::GATHER);
    if (rewrite.is_constant(match.input)) {
      fold_constant(rewrite, match);
    } else if (gather && rewrite.is_constant(gather->input)) {
      fold_gather(rewrite, match, *gather);
    } else if (rewrite.producer(match.input, OpCode::DENSIFY)) {
      rewrite.leave(match.op, "its constant is behind a DENSIFY, which densify removes");
    }
  }
  return std::move(rewrite).finish();
}

}  // namespace ql
