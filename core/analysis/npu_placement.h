#pragma once

#include <optional>
#include <string>

#include "core/model/model.h"
#include "core/ops/target.h"

namespace ql {

/// Why the compiler of an NPU target would leave an op of a quantized model to the CPU, as a
/// clause; nothing if it would take the op. Ethos-U means the U55 and U65 under Vela 5.2.
std::optional<std::string> why_on_cpu(const Model& model, OpRef ref, Target target);

/// Whether a dimension other than the first is open.
bool has_open_shape(const Tensor& tensor);

}  // namespace ql
