#pragma once

#include "core/analysis/activation_memory.h"
#include "widgets/common/sheet.h"

namespace ql::ui {

/// Rich text: "12.0 KiB, peak at CONV_2D #3". `memory` is of `model`, which is `opened` or was made
/// from it. The op has its number in `opened`, and is a link if there is a `sheet` to put it on.
QString memory_figure(const Model& opened, const Model& model, const ActivationMemory& memory,
                      Sheet* sheet);

}  // namespace ql::ui
