#pragma once

#include <cstdint>
#include <span>

// The vectorised inner loops of elimination and of rounding with error feedback.

namespace ql {

/// out += the sum of factors[j] * row j, where the rows start `stride` apart.
void add_rows(std::span<float> out, const float* rows, int64_t stride,
              std::span<const float> factors);

/// One column of weights in many independent rounding problems, one a lane. A lane's loss grows by
/// (pending + pivot * error)^2, and each takes the integer for which that is least.
struct RoundingStep {
  int64_t lanes = 0;
  float pivot = 1;
  const float* weights = nullptr;
  const float* pending = nullptr;
  const float* scales = nullptr;
  /// The ends of the grid, with the zero point taken off.
  const float* lows = nullptr;
  const float* highs = nullptr;
  /// Results; the losses are added to.
  float* integers = nullptr;
  float* errors = nullptr;
  float* losses = nullptr;
};

void round_step(const RoundingStep& step);

}  // namespace ql
