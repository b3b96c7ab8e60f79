#include "core/algorithms/octav.h"

#include <cmath>

#include "core/numeric/weight_kernels.h"

namespace ql {

float octav_bound(std::span<const float> values, int bits) {
  // The start and the number of rounds are AI Edge Quantizer's, so that a recipe means the same.
  constexpr int kRounds = 10;
  float bound = 1;
  const float noise = std::ldexp(1.0F, -2 * bits) / 3;
  for (int round = 0; round < kRounds; ++round) {
    const Tail tail = tail_beyond(values, bound);
    const float next =
        tail.sum / (tail.count * (1 - noise) + noise * static_cast<float>(values.size()));
    if (next == bound) break;
    bound = next;
  }
  return bound;
}

}  // namespace ql
