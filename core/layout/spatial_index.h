#pragma once

#include <vector>

#include "core/layout/geometry.h"

namespace ql::layout {

/// Finds the rectangles that meet an area, in time that grows with what lies at its height.
/// Rectangles are kept by height class and sorted by their tops, so that a line as long as the
/// graph does not slow the search for the short ones.
class SpatialIndex {
 public:
  SpatialIndex() = default;
  explicit SpatialIndex(const std::vector<Rect>& rects);

  /// Positions in the constructor's list, in an order that depends on nothing else.
  std::vector<int32_t> find(const Rect& area) const;

 private:
  struct Entry {
    Rect rect;
    int32_t index;
  };
  struct HeightClass {
    int32_t tallest = 0;
    std::vector<Entry> entries;
  };

  std::vector<HeightClass> classes_;
};

}  // namespace ql::layout
