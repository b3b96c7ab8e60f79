// What Micro, the NPUs and the GPU delegate demand beyond LiteRT.

#include <set>

#include "core/analysis/npu_placement.h"
#include "core/analysis/verify_op.h"

namespace ql {
namespace {

bool is_conversion(OpCode code) { return code == OpCode::QUANTIZE || code == OpCode::DEQUANTIZE; }

bool micro_converts(const Tensor& from, const Tensor& to) {
  using enum schema::TensorType;
  if (from.quantization.per_channel() || to.quantization.per_channel()) return false;
  if (to.type != FLOAT32) return can_quantize(from.type, to.type, Target::kMicro);
  return from.type == INT8 || from.type == UINT8 || from.type == INT16;
}

void check_micro_kernel(const CheckedOp& checked) {
  const OpCode code = checked.op.code;
  // RESHAPE copies bytes of any type, and DIV's own rule tells the scales at which it is right.
  const bool listed = (checked.kernel() & checked.traits->micro) || code == OpCode::RESHAPE ||
                      (code == OpCode::DIV && checked.kernel() == kA8);
  if (!listed && checked.is_dynamic()) {
    checked.error("hybrid", "has float activations and {} weights, which LiteRT Micro cannot mix",
                  type_name(checked[checked.weights].type));
  } else if (!listed && checked.is_static()) {
    checked.error("micro-kernel", "has no right kernel in LiteRT Micro for {} activations{}",
                  type_name(checked.type()), checked.weights.valid() ? " and its weights" : "");
  } else if (const auto limit = micro_limit(checked.graph, checked.op, checked.kernel_use())) {
    checked.error("micro-kernel", "cannot run: {}", *limit);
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
  } else if (checked.traits != nullptr) {
    check_micro_kernel(checked);
  } else if (is_recurrent(op.code) && checked.type() == DataType::FLOAT32 && checked.is_static()) {
    checked.error("hybrid",
                  "has float activations and integer weights, which LiteRT Micro cannot mix");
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

bool stops_vela(const CheckedOp& checked) {
  const OpCode code = checked.op.code;
  if (code == OpCode::CONV_2D) return !checked.model.is_constant(checked[checked.weights]);
  return checked.is_static() && vela_fails_on(code);
}

void check_on_npu(const CheckedOp& checked) {
  const std::string_view title = traits_of(checked.target).title;
  if (computes_in_float(checked)) {
    return checked.error("float-op", "computes in float, and {} is integer-only", title);
  }
  if (checked.target == Target::kEthosU && stops_vela(checked)) {
    return checked.error("npu-compiler", "makes Vela fail for the Ethos-U55 and U65");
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

void check_edge_tpu_partition(const Model& model, std::vector<Finding>& findings) {
  std::set<OpRef> on_cpu;
  for (const Finding& finding : findings) {
    if (finding.rule == "cpu-fallback") on_cpu.insert({finding.subgraph, finding.op});
  }
  for (const SubgraphId subgraph : model.subgraphs.ids()) {
    const Subgraph& graph = model.subgraphs[subgraph];
    IdVector<TensorId, bool> behind(graph.tensors.size());
    for (const OpId id : graph.ops.ids()) {
      const Op& op = graph.ops[id];
      const CheckedOp checked(model, {subgraph, id}, Target::kEdgeTpu, findings);
      const bool follows = std::ranges::any_of(
          op.inputs, [&](TensorId each) { return each.valid() && behind[each]; });
      const bool left = on_cpu.contains(checked.ref);
      if (follows && !left) {
        checked.warn("cpu-fallback",
                     "runs on the CPU, because it follows an op that does and the compiler makes "
                     "one partition");
      }
      // Quantizing a float input comes before the partition, and does not end it.
      const bool ends =
          left && !(op.code == OpCode::QUANTIZE && checked.type() == DataType::FLOAT32);
      for (const TensorId output : op.outputs) {
        if (output.valid()) behind[output] = follows || ends;
      }
    }
  }
}

}  // namespace ql
