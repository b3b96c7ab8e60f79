#pragma once

#include <span>

namespace ql {

/// The clipping bound that balances clipping error against rounding noise for symmetric
/// quantization, by the Newton iteration of Sakr et al., "Optimal Clipping and Magnitude-aware
/// Differentiation for Improved Quantization-aware Training" (2022).
float octav_bound(std::span<const float> values, int bits);

}  // namespace ql
