#pragma once

#include "core/model/model.h"

namespace ql {

/// Removes the tensors and buffers that `before` used and `model`, a rewrite of it that kept their
/// ids, no longer does, and renumbers the rest. What `before` held without using stays.
void drop_orphans(Model& model, const Model& before);

/// Removes every tensor and buffer that nothing uses, and renumbers the rest.
void drop_unused(Model& model);

}  // namespace ql
