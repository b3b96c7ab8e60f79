#include <algorithm>

#include "core/layout/phases.h"

namespace ql::layout {
namespace {

constexpr int kMostSweeps = 8;

/// Depth first from each source, which draws a tree without crossings and keeps the ops' order.
void fill_rows(Hierarchy& hierarchy) {
  std::vector<bool> placed(hierarchy.row_of.size());
  std::vector<int32_t> stack;
  for (int32_t source = 0; source < hierarchy.boxes; ++source) {
    if (hierarchy.above[source].empty()) stack.push_back(source);
    while (!stack.empty()) {
      const int32_t vertex = stack.back();
      stack.pop_back();
      if (placed[vertex]) continue;
      placed[vertex] = true;
      hierarchy.rows[hierarchy.row_of[vertex]].push_back(vertex);
      const auto below = hierarchy.below[vertex];
      for (auto segment = below.rbegin(); segment != below.rend(); ++segment) {
        stack.push_back(hierarchy.segments[*segment].lower);
      }
    }
  }
}

/// Sorts each row by the mean place of its neighbours in the row just sorted. A vertex without
/// such neighbours keeps its place.
void sweep(Hierarchy& hierarchy, bool downwards) {
  std::vector<int32_t> place = places_in_rows(hierarchy);
  const Groups& towards = downwards ? hierarchy.above : hierarchy.below;
  std::vector<std::pair<double, int32_t>> keys;
  std::vector<int32_t> before;
  const size_t count = hierarchy.rows.size();
  for (size_t step = 1; step < count; ++step) {
    std::vector<int32_t>& row = hierarchy.rows[downwards ? step : count - 1 - step];
    if (row.size() < 2) continue;
    keys.clear();
    for (const int32_t vertex : row) {
      if (towards[vertex].empty()) continue;
      keys.emplace_back(mean_place(hierarchy, place, vertex, downwards), place[vertex]);
    }
    std::ranges::sort(keys);
    before = row;
    auto key = keys.begin();
    for (int32_t i = 0; i < std::ssize(row); ++i) {
      if (!towards[before[i]].empty()) row[i] = before[(key++)->second];
      place[row[i]] = i;
    }
  }
}

}  // namespace

std::vector<int32_t> places_in_rows(const Hierarchy& hierarchy) {
  std::vector<int32_t> place(hierarchy.row_of.size());
  for (const auto& row : hierarchy.rows) {
    for (int32_t i = 0; i < std::ssize(row); ++i) place[row[i]] = i;
  }
  return place;
}

double mean_place(const Hierarchy& hierarchy, const std::vector<int32_t>& place, int32_t vertex,
                  bool above) {
  const auto segments = (above ? hierarchy.above : hierarchy.below)[vertex];
  double sum = 0;
  for (const int32_t index : segments) {
    sum += place[above ? hierarchy.segments[index].upper : hierarchy.segments[index].lower];
  }
  return sum / static_cast<double>(std::max<size_t>(segments.size(), 1));
}

// Two segments cross when their lower ends are in the opposite order to their upper ends. A
// Fenwick tree counts those inversions.
int64_t count_crossings(const Hierarchy& hierarchy) {
  const std::vector<int32_t> place = places_in_rows(hierarchy);
  int64_t crossings = 0;
  std::vector<int32_t> tree;
  for (size_t row = 0; row + 1 < hierarchy.rows.size(); ++row) {
    const auto width = static_cast<int32_t>(hierarchy.rows[row + 1].size());
    tree.assign(width + 1, 0);
    const auto from_right = [&](int32_t segment) {
      return width - place[hierarchy.segments[segment].lower];
    };
    for (const int32_t vertex : hierarchy.rows[row]) {
      for (const int32_t segment : hierarchy.below[vertex]) {
        for (int32_t i = from_right(segment) - 1; i > 0; i -= i & -i) crossings += tree[i];
      }
      for (const int32_t segment : hierarchy.below[vertex]) {
        for (int32_t i = from_right(segment); i <= width; i += i & -i) ++tree[i];
      }
    }
  }
  return crossings;
}

void reduce_crossings(Hierarchy& hierarchy, const Progress& progress) {
  fill_rows(hierarchy);
  int64_t fewest = count_crossings(hierarchy);
  if (fewest == 0) return;
  auto best = hierarchy.rows;
  for (int round = 0, idle = 0; round < kMostSweeps && fewest > 0 && idle < 3; ++round) {
    progress.check();
    sweep(hierarchy, round % 2 == 1);
    const int64_t crossings = count_crossings(hierarchy);
    idle = crossings < fewest ? 0 : idle + 1;
    if (idle > 0) continue;
    fewest = crossings;
    best = hierarchy.rows;
  }
  hierarchy.rows = std::move(best);
}

}  // namespace ql::layout
