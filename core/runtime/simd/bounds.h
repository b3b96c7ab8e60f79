#pragma once

#include <limits>

namespace ql {

/// What a result is clamped to; by default nothing.
struct Bounds {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
};

}  // namespace ql
