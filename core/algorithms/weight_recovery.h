#pragma once

#include <optional>
#include <span>

#include "core/numeric/affine.h"

namespace ql {

/// For weights that were quantized once and are stored as floats again: the coarsest scale that
/// makes them all integers of `grid`. Nothing if there is none; 0 if all are zero.
std::optional<float> recovered_scale(std::span<const float> values, Grid grid);

}  // namespace ql
