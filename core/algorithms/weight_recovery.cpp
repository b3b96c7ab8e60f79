#include "core/algorithms/weight_recovery.h"

#include <algorithm>
#include <cmath>

namespace ql {

// The largest value is some whole number of steps. Trying each number also finds a grid on which no
// two values are neighbours, as in a short channel, where the least gap between values would not.
std::optional<float> recovered_scale(std::span<const float> values, Grid grid) {
  const auto [low, high] = std::ranges::minmax(values);
  const float largest = std::max(-low, high);
  if (largest == 0) return 0;
  // As a share of the largest value: float32's own error, then that of a stay in float16.
  for (const float tolerance : {1e-6F, 1e-3F}) {
    for (int steps = 1; steps <= -grid.min; ++steps) {
      const float scale = largest / static_cast<float>(steps);
      const auto on_grid = [&](float value) {
        const float integer = std::min(std::nearbyint(value / scale), static_cast<float>(grid.max));
        return std::abs(value - integer * scale) <= tolerance * largest;
      };
      if (std::ranges::all_of(values, on_grid)) return scale;
    }
  }
  return std::nullopt;
}

}  // namespace ql
