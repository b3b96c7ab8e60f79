#pragma once

#include <span>
#include <vector>

#include "core/layout/layout.h"

// What the phases of lay_out() hand to each other.

namespace ql::layout {

/// The numbers 0 to count - 1, grouped by a key from 0 to keys - 1 and in order within a group.
class Groups {
 public:
  Groups() = default;
  template <class KeyOf>
  Groups(size_t keys, size_t count, KeyOf key_of) : starts_(keys + 2), members_(count) {
    for (size_t i = 0; i < count; ++i) ++starts_[key_of(i) + 2];
    for (size_t key = 2; key < starts_.size(); ++key) starts_[key] += starts_[key - 1];
    for (size_t i = 0; i < count; ++i) members_[starts_[key_of(i) + 1]++] = static_cast<int32_t>(i);
  }

  std::span<const int32_t> operator[](size_t key) const {
    return {members_.data() + starts_[key], members_.data() + starts_[key + 1]};
  }

 private:
  std::vector<int32_t> starts_;
  std::vector<int32_t> members_;
};

/// The graph with every line cut into segments between neighbouring rows. Its vertices are the
/// boxes, under their own numbers, and then the lanes' crossings of rows.
struct Hierarchy {
  struct Segment {
    int32_t upper = 0;
    int32_t lower = 0;
    int32_t net = 0;
    int32_t link = -1;  ///< -1 when `lower` belongs to a lane.
  };

  int32_t boxes = 0;
  int32_t nets = 0;
  std::vector<int32_t> row_of;
  std::vector<std::vector<int32_t>> rows;
  std::vector<Segment> segments;
  Groups above;  ///< The segments that end at each vertex.
  Groups below;  ///< The segments that start at each vertex.
  /// Links that go round the side of the graph: those that point up, and the longest ones of a
  /// graph whose lanes would grow with the square of its size.
  std::vector<int32_t> detours;

  bool is_lane(int32_t vertex) const { return vertex >= boxes; }
};

Hierarchy assign_rows(const Graph& graph);

/// Each vertex's position in its row.
std::vector<int32_t> places_in_rows(const Hierarchy& hierarchy);
/// The mean of those for a vertex's neighbours above or below; 0 if it has none.
double mean_place(const Hierarchy& hierarchy, const std::vector<int32_t>& place, int32_t vertex,
                  bool above);

/// Reorders `hierarchy.rows`.
void reduce_crossings(Hierarchy& hierarchy, const Progress& progress);
int64_t count_crossings(const Hierarchy& hierarchy);

/// The x of each vertex's centre.
std::vector<int32_t> place_columns(const Graph& graph, const Hierarchy& hierarchy);

Layout route(const Graph& graph, const Hierarchy& hierarchy, const std::vector<int32_t>& x);

}  // namespace ql::layout
