#pragma once

#include "core/model/model.h"

namespace ql {

/// The least op version that tells a runtime which kernel `op` needs for its operands' types.
/// It looks at quantization only: an op keeps a higher version that its other features gave it.
int version_for_types(const Subgraph& graph, const Op& op);

}  // namespace ql
