#include "core/numeric/affine.h"

#include <algorithm>
#include <cmath>

namespace ql {
namespace {

template <class Real>
ScaleAndZeroPoint fit(Range range, Grid grid, bool symmetric, float least_scale) {
  if (symmetric) {
    return {std::max(range.magnitude() / static_cast<float>(grid.max), least_scale), 0};
  }
  const Real low = std::min<Real>(range.min, 0);
  const Real high = std::max<Real>(range.max, 0);
  const auto steps = static_cast<Real>(grid.max - grid.min);
  const Real needed = (high - low) / steps;
  // A scale that had to be widened keeps the range's proportions, so that both ends gain room.
  const Real zero = static_cast<Real>(grid.min) - (needed > 0 ? low / needed : 0);
  return {std::max(static_cast<float>(needed), least_scale),
          static_cast<int32_t>(std::clamp<Real>(std::nearbyint(zero), grid.min, grid.max))};
}

}  // namespace

ScaleAndZeroPoint fit_range(Range range, Grid grid, bool symmetric, float least_scale,
                            Arithmetic arithmetic) {
  return arithmetic == Arithmetic::kFloat ? fit<float>(range, grid, symmetric, least_scale)
                                          : fit<double>(range, grid, symmetric, least_scale);
}

}  // namespace ql
