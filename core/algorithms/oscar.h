#pragma once

#include <span>
#include <vector>

#include "core/model/buffer.h"

// OSCAR weighs each column's rounding error by the mean square of the input that it multiplies,
// which is called its energy here.

namespace ql {

/// What to multiply a dense layer's input by, and divide its weights by, so that busy columns are
/// rounded finer. `group` columns share a scale. Empty if no such factors gain anything.
std::vector<float> oscar_factors(const Buffer& weights, std::span<const float> energies,
                                 int64_t group);

/// The clipping bound with the least weighted error on a grid of `levels` steps each way.
/// `energies` repeat along `values`; without any, all values weigh the same.
float oscar_bound(std::span<const float> values, std::span<const float> energies, float levels);

}  // namespace ql
