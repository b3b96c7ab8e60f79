// Whether LiteRT knows an op, at its version and for its operands' types and shapes.

#include "core/analysis/verify_op.h"
#include "core/ops/versions.h"

namespace ql {
namespace {

bool check_version(const CheckedOp& checked) {
  const Op& op = checked.op;
  if (op.code == OpCode::CUSTOM) {
    if (!is_registered_custom_op(op.custom_code, checked.target)) {
      checked.warn("custom-op", "is a custom op, which the application must register");
    }
    if (op.custom_code == "aeq.hadamard_rotation" && !checked.data.empty()) {
      const size_t rank = checked[checked.data.front()].shape.size();
      if (rank < 2 || rank > 3)
        checked.error("kernel-limit", "is right only for 2 or 3 dimensions");
    }
    return true;
  }
  const VersionRange known = known_versions(op.code);
  if (known.last == 0) {
    checked.error("no-kernel", "is an op that LiteRT {} does not have", kLiteRtRelease);
    return false;
  }
  // The first converters to write float16 weights gave their DEQUANTIZE version 2.
  const bool reads_halves = op.input(0).valid() && checked[op.input(0)].type == DataType::FLOAT16;
  if (op.version < known.first || op.version > known.last) {
    checked.error("version", "has version {}, and LiteRT {} knows {} to {}", op.version,
                  kLiteRtRelease, known.first, known.last);
  } else if (const int needed = version_for_types(checked.graph, op);
             op.version < needed && !reads_halves) {
    checked.warn("old-version",
                 "has version {} but types of version {}, so a runtime that is too old for it "
                 "would not refuse it",
                 op.version, needed);
  }
  return true;
}

bool can_convert(const CheckedOp& checked, DataType from, DataType to) {
  if (checked.op.code == OpCode::DEQUANTIZE) {
    return to == DataType::FLOAT32 && type_bits(from) <= 16 && from != DataType::BOOL;
  }
  return can_quantize(from, to, Target::kLiteRt) || can_quantize(from, to, checked.target);
}

bool check_conversion(const CheckedOp& checked) {
  const Op& op = checked.op;
  if (!op.input(0).valid() || op.outputs.empty() || !op.outputs[0].valid()) {
    checked.error("malformed", "lacks its operand or its result");
    return false;
  }
  const Tensor& from = checked[op.inputs[0]];
  const Tensor& to = checked[op.outputs[0]];
  if (!can_convert(checked, from.type, to.type)) {
    checked.error("conversion", "cannot convert {} to {}", type_name(from.type),
                  type_name(to.type));
  } else if (from.quantization.blocks) {
    checked.error("conversion", "cannot read scales per block");
  } else if ((is_integer(from.type) && !from.is_quantized()) ||
             (is_integer(to.type) && !to.is_quantized())) {
    checked.error("missing-scale", "converts integers that have no scale");
  } else if (from.is_quantized() && to.is_quantized() &&
             (from.quantization.per_channel() || to.quantization.per_channel())) {
    checked.error("per-channel", "requantizes with only the first of several scales");
  } else {
    return true;
  }
  return false;
}

/// Ops outside the table that may meet quantized tensors: they ignore or only pass on the values,
/// or have integer forms that these rules do not describe.
bool is_beyond_the_table(OpCode code) {
  switch (code) {
    case OpCode::ASSIGN_VARIABLE:
    case OpCode::BITCAST:
    case OpCode::CAST:
    case OpCode::CUSTOM:
    case OpCode::DENSIFY:
    case OpCode::HASHTABLE_LOOKUP:
    case OpCode::IF:
    case OpCode::READ_VARIABLE:
    case OpCode::UNIQUE:
    case OpCode::WHILE: return true;
    default: return is_recurrent(code) || code >= OpCode::STABLEHLO_LOGISTIC;
  }
}

/// Kernels that write another type than they read.
bool widens(const CheckedOp& checked, DataType result) {
  return result == DataType::INT16 && type_bits(checked.type()) == 8 &&
         (checked.op.code == OpCode::SOFTMAX || checked.op.code == OpCode::FULLY_CONNECTED ||
          checked.op.code == OpCode::MUL);
}

bool check_activation_types(const CheckedOp& checked) {
  const bool is_static = checked.is_static();
  for (const TensorId id : checked.activations()) {
    const Tensor& tensor = checked[id];
    const bool is_result = !checked.results.empty() && id == checked.results.front();
    if (tensor.type != checked.type() && !(is_result && widens(checked, tensor.type))) {
      checked.error("mixed-types", "mixes {} with the {} of {}", type_name(checked.type()),
                    type_name(tensor.type), checked.name(id));
    } else if (is_static && tensor.quantization.scales.empty()) {
      checked.error("missing-scale", "is quantized, but {} has no scale", checked.name(id));
    } else if (is_static && tensor.quantization.per_channel()) {
      checked.error("per-channel", "reads only the first of the {} scales of {}",
                    tensor.quantization.scales.size(), checked.name(id));
    } else {
      continue;
    }
    return false;
  }
  return true;
}

bool check_weight_type(const CheckedOp& checked) {
  if (!checked.weights.valid()) {
    checked.error("malformed", "has no weights");
    return false;
  }
  const Tensor& weights = checked[checked.weights];
  const bool needs_bias =
      checked.op.code == OpCode::CONV_2D ||
      (checked.op.code == OpCode::DEPTHWISE_CONV_2D && weights.type == DataType::FLOAT32);
  if (needs_bias && !checked.bias.valid() && checked.target == Target::kLiteRt) {
    checked.error("no-bias", "has no bias, which its built-in kernel cannot do without");
  }
  if (!checked.is_static() && !checked.is_dynamic()) return true;
  // Old dynamic-range models label signed weights as uint8.
  const bool fits = checked.is_dynamic() ||
                    (is_integer(weights.type) &&
                     is_signed_integer(weights.type) == is_signed_integer(checked.type()));
  if (!fits) {
    checked.error("mixed-types", "has {} activations and {} weights", type_name(checked.type()),
                  type_name(weights.type));
  } else if (!weights.is_quantized()) {
    checked.error("missing-scale", "is quantized, but {} has no scale",
                  checked.name(checked.weights));
  }
  return fits && weights.is_quantized();
}

bool check_table_kernel(const CheckedOp& checked) {
  if (!checked.is_static() && !checked.is_dynamic()) return true;
  // The table does not list the older uint8 kernels, nor the rare int16 weights.
  if (checked.type() == DataType::UINT8 ||
      (checked.op.code == OpCode::FULLY_CONNECTED && checked.type() == DataType::INT16 &&
       checked[checked.weights].type == DataType::INT16)) {
    return true;
  }
  const Kernels kernel = checked.kernel();
  // DIV is right at some scales, which its own rule tells.
  const Kernels right = checked.op.code == OpCode::DIV
                            ? kA8 | kA16
                            : checked.traits->litert | kernels_on(*checked.traits, checked.target);
  if (!(kernel & right)) {
    checked.error("no-kernel", "has no right kernel in LiteRT for {} activations{}",
                  type_name(checked.type()),
                  checked.weights.valid()
                      ? " and these " + type_name(checked[checked.weights].type) + " weights"
                      : "");
    return false;
  }
  if (const auto limit = kernel_limit(checked.graph, checked.op, checked.kernel_use())) {
    checked.error("kernel-limit", "cannot run as it is quantized: {}", *limit);
  }
  return true;
}

}  // namespace

bool check_kernel(const CheckedOp& checked) {
  if (!check_version(checked)) return false;
  const OpCode code = checked.op.code;
  if (code == OpCode::QUANTIZE || code == OpCode::DEQUANTIZE) return check_conversion(checked);
  if (is_beyond_the_table(code)) return true;
  if (checked.traits == nullptr) {
    if (!checked.is_static()) return true;
    checked.error("no-kernel", "has no kernel in LiteRT that minds scales and zero points");
    return false;
  }
  return check_activation_types(checked) &&
         (!checked.traits->has_weights() || check_weight_type(checked)) &&
         check_table_kernel(checked);
}

}  // namespace ql
