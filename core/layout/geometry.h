#pragma once

#include <algorithm>
#include <cstdint>

// Whole units, since a float cannot tell neighbours apart at the bottom of a very deep graph.

namespace ql::layout {

struct Point {
  int32_t x = 0;
  int32_t y = 0;
  bool operator==(const Point&) const = default;
};

struct Size {
  int32_t width = 0;
  int32_t height = 0;
};

struct Rect {
  int32_t left = 0;
  int32_t top = 0;
  int32_t right = 0;
  int32_t bottom = 0;

  static Rect spanning(Point a, Point b) {
    return {std::min(a.x, b.x), std::min(a.y, b.y), std::max(a.x, b.x), std::max(a.y, b.y)};
  }
  int32_t width() const { return right - left; }
  int32_t height() const { return bottom - top; }
  int32_t centre_x() const { return left + width() / 2; }
  /// Touching counts, so that a line without width meets what it crosses.
  bool meets(const Rect& other) const {
    return left <= other.right && other.left <= right && top <= other.bottom && other.top <= bottom;
  }
  Rect united(const Rect& other) const {
    return {std::min(left, other.left), std::min(top, other.top), std::max(right, other.right),
            std::max(bottom, other.bottom)};
  }
  bool operator==(const Rect&) const = default;
};

}  // namespace ql::layout
