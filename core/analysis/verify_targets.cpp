// What Micro, the NPUs and the GPU delegate demand beyond LiteRT.

#include "core/analysis/npu_placement.h"
#include "core/analysis/verify_op.h"
#include "core/ops/kernel_limits.h"

namespace ql {
namespace {

bool is_conversion(OpCode code) { return code == OpCode::QUANTIZE || code == OpCode::DEQUANTIZE; }

bool micro_converts(const Tensor& from, const Tensor& to) {
  using enum schema::TensorType;
  if (from.quantization.per_channel() || to.quantization.per_channel()) return false;
  switch (from.type) {
    case FLOAT32:
    case INT32: return to.type == INT8 || to.type == INT16;
    case UINT8: return to.type == INT8 || to.type == FLOAT32;
    case INT8: return true;
    case INT16: return to.type != UINT8;
    default: return false;
  }
}

void check_on_micro(const CheckedOp& checked) {
  const Op& op = checked.op;
  if (op.code == OpCode::CUSTOM) return;
  if (!micro_has(op.code)) {
    checked.error("micro-kernel", "is an op that LiteRT Micro does not have");
  } else if (is_conversion(op.code)) {
    const Tensor& from = checked[op.inputs[0]];
    const Tensor& to = checked[op.outputs[0]];
    if (micro_converts(from, to)) return;
    checked.error("micro-kernel", "converts {}{} to {}, which LiteRT Micro cannot",
                  from.quantization.per_channel() ? "per-channel " : "", type_name(from.type),
                  type_name(to.type));
  } else if (checked.is_dynamic() && !(checked.kernel() & checked.traits->micro)) {
    checked.error("hybrid", "has float activations and {} weights, which LiteRT Micro cannot mix",
                  type_name(checked[checked.weights].type));
  } else if (checked.traits != nullptr && checked.is_static() && !is_recurrent(op.code) &&
             !(checked.kernel() & checked.traits->micro) &&
             // It only copies bytes.
             op.code != OpCode::RESHAPE) {
    checked.error("micro-kernel", "has no right kernel in LiteRT Micro for {} activations{}",
                  type_name(checked.type()), checked.weights.valid() ? " and its weights" : "");
  }
}

/// An open batch is usual, and every target takes it to be as stored.
void check_static_shapes(const CheckedOp& checked) {
  for (const TensorId id : checked.op.outputs) {
    if (!id.valid() || !has_open_shape(checked[id])) continue;
    const Severity severity =
        checked.target == Target::kEdgeTpu ? Severity::kError : Severity::kWarning;
    return checked.report(
        severity, "static-shape",
        fmt::format("writes the open shape {}, and {} needs fixed ones",
                    format_shape(checked[id].declared_shape()), traits_of(checked.target).title));
  }
}

bool computes_in_float(const CheckedOp& checked) {
  if (is_conversion(checked.op.code) || checked.op.code == OpCode::CUSTOM) return false;
  return std::ranges::any_of(checked.activations(),
                             [&](TensorId id) { return checked[id].type == DataType::FLOAT32; });
}

void check_on_npu(const CheckedOp& checked) {
  const std::string_view title = traits_of(checked.target).title;
  if (computes_in_float(checked)) {
    return checked.error("float-op", "computes in float, and {} is integer-only", title);
  }
  const auto cause = why_on_cpu(checked.model, checked.ref, checked.target);
  if (!cause) return;
  checked.warn("cpu-fallback", "runs on the CPU, not the {}: {}", title, *cause);
  if (checked.target == Target::kEthosU) check_on_micro(checked);
}

void check_on_gpu(const CheckedOp& checked) {
  if (!checked.weights.valid() || type_bits(checked[checked.weights].type) >= 8) return;
  checked.warn("cpu-fallback", "runs on the CPU, because the GPU delegate cannot read {} weights",
               type_name(checked[checked.weights].type));
}

}  // namespace

void check_target(const CheckedOp& checked) {
  if (checked.target == Target::kLiteRt) return;
  check_static_shapes(checked);
  const TargetTraits& target = traits_of(checked.target);
  const auto is_int16 = [&](TensorId id) {
    return checked[id].type == DataType::INT16 && checked[id].is_quantized();
  };
  if (!target.int16 && std::ranges::any_of(checked.activations(), is_int16)) {
    return checked.error("int16", "has int16 activations, which {} does not take", target.title);
  }
  if (checked.target == Target::kMicro) check_on_micro(checked);
  if (checked.target == Target::kGpu) check_on_gpu(checked);
  if (target.integer_only) check_on_npu(checked);
}

}  // namespace ql
