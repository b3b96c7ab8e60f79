#pragma once

#include <span>

namespace ql {

/// Moves each value to the nearest of the 8-bit levels that span all of them. LiteRT's
/// dynamic-range kernels do this to an input before they multiply it by integer weights; a float
/// product of these values and the dequantized weights has the same result.
void round_to_dynamic_range(std::span<float> values, bool asymmetric);

}  // namespace ql
