#pragma once

#include "core/model/model.h"

namespace ql {

/// Whether ops of this type only copy values, to and from a subgraph or a variable. They take
/// integers as they take floats, provided that both ends of each copy have the same parameters.
constexpr bool is_carrier(OpCode code) {
  return code == OpCode::WHILE || code == OpCode::IF || code == OpCode::STABLEHLO_COMPOSITE ||
         code == OpCode::READ_VARIABLE || code == OpCode::ASSIGN_VARIABLE;
}

/// Runtimes put kernels of their own in the place of composites, and only these may be quantized.
inline bool is_opaque_composite(const Op& op) {
  if (op.code != OpCode::STABLEHLO_COMPOSITE) return false;
  const std::string name = op.options.has("name") ? op.options.text("name") : "";
  return name != "odml.npu_call" && name != "odml.rms_norm" && name != "odml.l2_norm";
}

}  // namespace ql
