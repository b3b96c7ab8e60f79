#include "core/layout/spatial_index.h"

#include <bit>

namespace ql::layout {

SpatialIndex::SpatialIndex(const std::vector<Rect>& rects) {
  for (int32_t index = 0; index < std::ssize(rects); ++index) {
    const size_t size = std::bit_width(static_cast<uint32_t>(rects[index].height()) / 256) / 2;
    if (size >= classes_.size()) classes_.resize(size + 1);
    classes_[size].tallest = std::max(classes_[size].tallest, rects[index].height());
    classes_[size].entries.push_back({rects[index], index});
  }
  for (HeightClass& group : classes_) {
    std::ranges::stable_sort(group.entries, {}, [](const Entry& entry) { return entry.rect.top; });
  }
}

std::vector<int32_t> SpatialIndex::find(const Rect& area) const {
  std::vector<int32_t> found;
  for (const HeightClass& group : classes_) {
    auto entry = std::ranges::lower_bound(group.entries, int64_t{area.top} - group.tallest, {},
                                          [](const Entry& e) { return int64_t{e.rect.top}; });
    for (; entry != group.entries.end() && entry->rect.top <= area.bottom; ++entry) {
      if (entry->rect.meets(area)) found.push_back(entry->index);
    }
  }
  return found;
}

}  // namespace ql::layout
