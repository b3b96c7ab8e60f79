// Conversions that give back the integers they started from are removed.
//
//   int8 a - QUANTIZE - int8 a                          =>    int8 a
//   int8 a - DEQUANTIZE - float - QUANTIZE - int8 a     =>    int8 a
//   int8 a - QUANTIZE - uint8 a - QUANTIZE - int8 a     =>    int8 a

#include "core/numeric/affine.h"
#include "core/passes/rewrite.h"

namespace ql {
namespace {

bool has_one_scale(const Tensor& tensor) {
  return tensor.is_quantized() && type_bits(tensor.type) <= 16 &&
         tensor.quantization.scales.size() == 1 && tensor.quantization.zero_points.size() == 1;
}

bool same_integers(const Tensor& a, const Tensor& b) {
  return has_one_scale(a) && has_one_scale(b) && a.type == b.type &&
         a.quantization.scales == b.quantization.scales &&
         a.quantization.zero_points == b.quantization.zero_points;
}

/// Whether `wide` has a value of its own for each of `narrow`'s.
bool keeps_every_step(const Tensor& narrow, const Tensor& wide) {
  if (wide.type == DataType::FLOAT32) return true;
  if (!has_one_scale(wide)) return false;
  const auto range = [](const Tensor& tensor) {
    return ScaleAndZeroPoint{tensor.quantization.scales[0],
                             static_cast<int32_t>(tensor.quantization.zero_points[0])}
        .range(Grid::of(type_bits(tensor.type), is_signed_integer(tensor.type)));
  };
  const float step = narrow.quantization.scales[0];
  const float finer = wide.quantization.scales[0];
  return (finer == step || finer <= step / 4) && range(wide).joined(range(narrow)) == range(wide);
}

void fold_conversion(Rewrite& rewrite, const Rewrite::Match& match) {
  const auto [op, input, output] = match;
  constexpr std::string_view kBothPorts = "its operand and its result are both ports or constants";
  if (same_integers(rewrite[input], rewrite[output])) {
    if (!rewrite.merge(input, output)) return rewrite.leave(op, kBothPorts);
    return rewrite.remove(op, "goes, because it changes nothing");
  }
  auto first = rewrite.producer(input, OpCode::DEQUANTIZE);
  if (!first) first = rewrite.producer(input, OpCode::QUANTIZE);
  if (!first || !rewrite[first->input].is_quantized()) {
    if (rewrite[input].is_quantized()) rewrite.leave(op, "it changes the type or the parameters");
    return;
  }
  if (!same_integers(rewrite[first->input], rewrite[output]))
    return rewrite.leave(op, "it leads to other parameters than the conversion before it had");
  if (!keeps_every_step(rewrite[first->input], rewrite[input]))
    return rewrite.leave(op, "the conversion before it rounds or clips");
  if (!rewrite.merge(first->input, output)) return rewrite.leave(op, kBothPorts);
  rewrite.remove(op, "goes, because it only undoes the conversion before it");
  if (rewrite.links(op.subgraph).consumers(input.tensor).size() == 1)
    rewrite.remove(first->op, "goes with the conversion that undid it");
}

}  // namespace

Rewritten fold_requantizes(const Model& model) {
  Rewrite rewrite(model);
  for (const auto& match : rewrite.matches({OpCode::QUANTIZE})) fold_conversion(rewrite, match);
  return std::move(rewrite).finish();
}

}  // namespace ql
