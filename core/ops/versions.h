#pragma once

#include "core/model/model.h"

namespace ql {

/// The least op version that tells a runtime which kernel `op` needs for its operands' types.
/// It looks at quantization only: an op keeps a higher version that its other features gave it.
int version_for_types(const Subgraph& graph, const Op& op);

/// The release of LiteRT that the table and the verifier are tested against.
constexpr std::string_view kLiteRtRelease = "2.3";

struct VersionRange {
  int first = 0;
  int last = 0;
};

/// The versions of a builtin op which that release has; 0 to 0 if it lacks the op.
VersionRange known_versions(OpCode code);

}  // namespace ql
