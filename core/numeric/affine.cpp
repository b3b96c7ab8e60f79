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
  const Real scale = std::max<Real>((high - low) / steps, least_scale);
  const Real zero = static_cast<Real>(grid.min) - low / scale;
  return {static_cast<float>(scale),
          static_cast<int32_t>(std::clamp<Real>(std::nearbyint(zero), grid.min, grid.max))};
}

}  // namespace

ScaleAndZeroPoint fit_range(Range range, Grid grid, bool symmetric, float least_scale,
                            Arithmetic arithmetic) {
  return arithmetic == Arithmetic::kFloat ? fit<float>(range, grid, symmetric, least_scale)
                                          : fit<double>(range, grid, symmetric, least_scale);
}

}  // namespace ql
