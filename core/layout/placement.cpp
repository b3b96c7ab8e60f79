#include <algorithm>
#include <limits>
#include <map>

#include "core/layout/phases.h"

namespace ql::layout {
namespace {

constexpr int32_t kBoxGap = 36;
constexpr int32_t kLaneGap = 20;
constexpr int kSettlingRounds = 6;
constexpr int32_t kFar = std::numeric_limits<int32_t>::max() / 2;

/// For each vertex, the most boxes on any path that ends (or starts) there.
std::vector<int32_t> chain_lengths(const Hierarchy& hierarchy, bool ending) {
  std::vector<int32_t> length(hierarchy.row_of.size());
  const size_t count = hierarchy.rows.size();
  for (size_t step = 0; step < count; ++step) {
    for (const int32_t vertex : hierarchy.rows[ending ? step : count - 1 - step]) {
      for (const int32_t index : (ending ? hierarchy.above : hierarchy.below)[vertex]) {
        const Hierarchy::Segment& segment = hierarchy.segments[index];
        length[vertex] = std::max(length[vertex], length[ending ? segment.upper : segment.lower]);
      }
      if (!hierarchy.is_lane(vertex)) ++length[vertex];
    }
  }
  return length;
}

/// Each vertex's column, named by its top vertex. Between two rows the segments are made vertical
/// one by one, lanes first and then the longest chains, unless they cross one that already is.
/// Columns therefore never cross, and "left of" has no cycle.
std::vector<int32_t> join_columns(const Hierarchy& hierarchy) {
  const std::vector<int32_t> before = chain_lengths(hierarchy, true);
  const std::vector<int32_t> after = chain_lengths(hierarchy, false);
  std::vector<int32_t> column(before.size());
  const std::vector<int32_t> place = places_in_rows(hierarchy);
  std::vector<double> fan_middle(before.size());
  std::vector<std::tuple<int32_t, double, int32_t>> wishes;
  std::map<int32_t, int32_t> vertical;
  for (const auto& row : hierarchy.rows) {
    wishes.clear();
    for (int32_t i = 0; i < std::ssize(row); ++i) {
      const int32_t vertex = row[i];
      column[vertex] = vertex;
      fan_middle[vertex] = mean_place(hierarchy, place, vertex, false);
      const double middle = mean_place(hierarchy, place, vertex, true);
      for (const int32_t index : hierarchy.above[vertex]) {
        const int32_t upper = hierarchy.segments[index].upper;
        const bool lane = hierarchy.is_lane(upper) && hierarchy.is_lane(vertex);
        // Of equal branches the middle one goes straight, so that a fan looks like one.
        const double off_centre = std::abs(i - fan_middle[upper]) + std::abs(place[upper] - middle);
        wishes.emplace_back(lane ? -kFar : -before[upper] - after[vertex], off_centre, index);
      }
    }
    std::ranges::sort(wishes);
    vertical.clear();
    for (const auto& wish : wishes) {
      const Hierarchy::Segment& segment = hierarchy.segments[std::get<2>(wish)];
      const int32_t top = place[segment.upper];
      const int32_t bottom = place[segment.lower];
      const auto right = vertical.lower_bound(top);
      if (right != vertical.end() && (right->first == top || right->second <= bottom)) continue;
      if (right != vertical.begin() && std::prev(right)->second >= bottom) continue;
      vertical.emplace_hint(right, top, bottom);
      column[segment.lower] = column[segment.upper];
    }
  }
  return column;
}

/// Packs the columns side by side, then lets each drift towards those it is linked to.
class Packing {
 public:
  Packing(const Graph& graph, const Hierarchy& hierarchy, const std::vector<int32_t>& column)
      : x_(column.size()) {
    const auto half = [&](int32_t vertex) {
      return hierarchy.is_lane(vertex) ? kLaneGap / 2 : (graph.boxes[vertex].width + kBoxGap) / 2;
    };
    for (const auto& row : hierarchy.rows) {
      for (size_t i = 1; i < row.size(); ++i) {
        gaps_.push_back({column[row[i - 1]], column[row[i]], half(row[i - 1]) + half(row[i])});
      }
    }
    for (const Hierarchy::Segment& segment : hierarchy.segments) {
      if (column[segment.upper] == column[segment.lower]) continue;
      pulls_.emplace_back(column[segment.upper], column[segment.lower]);
      pulls_.emplace_back(column[segment.lower], column[segment.upper]);
    }
    on_right_ = Groups(x_.size(), gaps_.size(), [&](size_t i) { return gaps_[i].left; });
    on_left_ = Groups(x_.size(), gaps_.size(), [&](size_t i) { return gaps_[i].right; });
    pulled_ = Groups(x_.size(), pulls_.size(), [&](size_t i) { return pulls_[i].first; });
    sort_left_to_right(column);
  }

  std::vector<int32_t> solve() {
    // Packing against the tallest column, from both sides, keeps side branches close to it.
    for (const int32_t column : order_) x_[column] = std::max(0, least(column));
    const auto tallest = std::ranges::find(order_, tallest_);
    std::vector<bool> right_of_tallest(x_.size());
    for (auto column = tallest; column != order_.end(); ++column) {
      if (*column != tallest_ && !right_of_tallest[*column]) continue;
      for (const int32_t gap : on_right_[*column]) right_of_tallest[gaps_[gap].right] = true;
    }
    for (auto column = order_.rbegin(); column != order_.rend(); ++column) {
      if (*column == tallest_ || right_of_tallest[*column]) continue;
      x_[*column] = std::max(x_[*column], std::min(most(*column), x_[tallest_]));
    }
    for (int round = 0; round < kSettlingRounds; ++round) {
      for (const int32_t column : order_) settle(column);
      for (auto column = order_.rbegin(); column != order_.rend(); ++column) settle(*column);
    }
    return std::move(x_);
  }

 private:
  struct Gap {
    int32_t left;
    int32_t right;
    int32_t distance;
  };

  void sort_left_to_right(const std::vector<int32_t>& column) {
    std::vector<int32_t> waiting(x_.size());
    std::vector<int32_t> height(x_.size());
    for (int32_t vertex = 0; vertex < std::ssize(column); ++vertex) {
      ++height[column[vertex]];
      waiting[vertex] = static_cast<int32_t>(on_left_[vertex].size());
      if (column[vertex] == vertex && waiting[vertex] == 0) order_.push_back(vertex);
    }
    tallest_ = static_cast<int32_t>(std::ranges::max_element(height) - height.begin());
    for (size_t done = 0; done < order_.size(); ++done) {
      for (const int32_t gap : on_right_[order_[done]]) {
        if (--waiting[gaps_[gap].right] == 0) order_.push_back(gaps_[gap].right);
      }
    }
  }

  int32_t least(int32_t column) const {
    int32_t limit = -kFar;
    for (const int32_t i : on_left_[column]) {
      limit = std::max(limit, x_[gaps_[i].left] + gaps_[i].distance);
    }
    return limit;
  }

  int32_t most(int32_t column) const {
    int32_t limit = kFar;
    for (const int32_t i : on_right_[column]) {
      limit = std::min(limit, x_[gaps_[i].right] - gaps_[i].distance);
    }
    return limit;
  }

  void settle(int32_t column) {
    if (pulled_[column].empty()) return;
    int64_t sum = 0;
    for (const int32_t pull : pulled_[column]) sum += x_[pulls_[pull].second];
    const auto wish = static_cast<int32_t>(sum / std::ssize(pulled_[column]));
    x_[column] = std::clamp(wish, least(column), most(column));
  }

  std::vector<int32_t> x_;
  std::vector<Gap> gaps_;
  std::vector<std::pair<int32_t, int32_t>> pulls_;
  Groups on_left_;
  Groups on_right_;
  Groups pulled_;
  std::vector<int32_t> order_;
  int32_t tallest_ = 0;
};

}  // namespace

std::vector<int32_t> place_columns(const Graph& graph, const Hierarchy& hierarchy) {
  std::vector<int32_t> result = join_columns(hierarchy);
  const std::vector<int32_t> x = Packing(graph, hierarchy, result).solve();
  for (int32_t& column : result) column = x[column];
  return result;
}

}  // namespace ql::layout
