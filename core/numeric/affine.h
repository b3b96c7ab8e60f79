#pragma once

#include <algorithm>
#include <cstdint>

// Uniform quantization: real = scale * (q - zero_point).

namespace ql {

struct Range {
  float min = 0;
  float max = 0;

  double width() const { return double{max} - min; }
  float magnitude() const { return max > -min ? max : -min; }
  Range joined(Range other) const {
    return {other.min < min ? other.min : min, other.max > max ? other.max : max};
  }
  /// Each end moved into `bounds`.
  Range within(Range bounds) const {
    return {std::clamp(min, bounds.min, bounds.max), std::clamp(max, bounds.min, bounds.max)};
  }
  bool operator==(const Range&) const = default;
};

/// The integers that a tensor may hold.
struct Grid {
  int32_t min = 0;
  int32_t max = 0;

  bool operator==(const Grid&) const = default;

  static constexpr Grid of(int bits, bool is_signed = true) {
    return is_signed ? Grid{-(1 << (bits - 1)), (1 << (bits - 1)) - 1} : Grid{0, (1 << bits) - 1};
  }
};

struct ScaleAndZeroPoint {
  float scale = 0;
  int32_t zero_point = 0;

  /// The real values of the grid's ends.
  Range range(Grid grid) const {
    return {scale * static_cast<float>(grid.min - zero_point),
            scale * static_cast<float>(grid.max - zero_point)};
  }
  bool operator==(const ScaleAndZeroPoint&) const = default;
};

enum class Arithmetic { kDouble, kFloat };

/// The finest parameters that cover `range` and zero, with a scale of at least `least_scale`
/// (which must be positive). Zero is always exactly representable.
ScaleAndZeroPoint fit_range(Range range, Grid grid, bool symmetric, float least_scale,
                            Arithmetic arithmetic = Arithmetic::kDouble);

}  // namespace ql
