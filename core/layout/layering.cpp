#include <algorithm>
#include <limits>
#include <numeric>

#include "core/layout/phases.h"

namespace ql::layout {
namespace {

/// Lanes may cross this many rows in all, plus a share for each box.
constexpr int64_t kLaneAllowance = 200'000;
constexpr int64_t kLaneAllowancePerBox = 8;

/// Topological order. A cycle is entered at its lowest box, which is the first to run.
std::vector<int32_t> flow_order(const Graph& graph, const Groups& leaving) {
  const auto count = std::ssize(graph.boxes);
  std::vector<int32_t> waiting(count);
  for (const Link& link : graph.links) ++waiting[link.to];
  std::vector<int32_t> order;
  for (int32_t box = 0; box < count; ++box) {
    if (waiting[box] == 0) order.push_back(box);
  }
  int32_t stuck = 0;
  for (int32_t done = 0; done < count; ++done) {
    if (done == std::ssize(order)) {
      while (waiting[stuck] <= 0) ++stuck;
      waiting[stuck] = 0;
      order.push_back(stuck);
    }
    for (const int32_t link : leaving[order[done]]) {
      if (--waiting[graph.links[link].to] == 0) order.push_back(graph.links[link].to);
    }
  }
  return order;
}

/// Every box as high as it can be, except that a branch which only prepares an operand sinks to
/// just above the box that reads it.
std::vector<int32_t> rows_of_boxes(const Graph& graph) {
  const Groups leaving(graph.boxes.size(), graph.links.size(),
                       [&](size_t link) { return graph.links[link].from; });
  const std::vector<int32_t> order = flow_order(graph, leaving);
  std::vector<int32_t> row(order.size());
  std::vector<bool> seen(order.size());
  std::vector<bool> held(order.size());
  for (const int32_t box : order) {
    seen[box] = true;
    for (const int32_t link : leaving[box]) {
      const int32_t next = graph.links[link].to;
      if (seen[next]) continue;
      row[next] = std::max(row[next], row[box] + 1);
      if (held[box] || leaving[box].size() > 1) held[next] = true;
    }
  }
  constexpr int32_t kNone = std::numeric_limits<int32_t>::max();
  for (auto box = order.rbegin(); box != order.rend(); ++box) {
    if (held[*box]) continue;
    int32_t first_reader = kNone;
    for (const int32_t link : leaving[*box]) {
      const int32_t next = row[graph.links[link].to];
      if (next > row[*box]) first_reader = std::min(first_reader, next);
    }
    if (first_reader != kNone) row[*box] = first_reader - 1;
  }
  return row;
}

/// How many rows each net's lane crosses; 0 for the longest ones once the allowance is spent.
std::vector<int32_t> lane_lengths(const Graph& graph, const Hierarchy& hierarchy) {
  std::vector<int32_t> lengths(hierarchy.nets);
  for (const Link& link : graph.links) {
    const int32_t skipped = hierarchy.row_of[link.to] - hierarchy.row_of[link.from] - 1;
    lengths[link.net] = std::max(lengths[link.net], skipped);
  }
  std::vector<int32_t> nets(hierarchy.nets);
  std::iota(nets.begin(), nets.end(), 0);
  std::ranges::stable_sort(nets, {}, [&](int32_t net) { return lengths[net]; });
  int64_t allowance = kLaneAllowance + kLaneAllowancePerBox * hierarchy.boxes;
  for (const int32_t net : nets) {
    allowance -= lengths[net];
    if (allowance < 0) lengths[net] = 0;
  }
  return lengths;
}

}  // namespace

Hierarchy assign_rows(const Graph& graph) {
  Hierarchy result{.boxes = static_cast<int32_t>(graph.boxes.size()),
                   .row_of = rows_of_boxes(graph)};
  for (const Link& link : graph.links) result.nets = std::max(result.nets, link.net + 1);
  result.rows.resize(std::ranges::max(result.row_of) + 1);

  const std::vector<int32_t> lengths = lane_lengths(graph, result);
  std::vector<int32_t> lane_start(result.nets, -1);
  for (int32_t index = 0; index < std::ssize(graph.links); ++index) {
    const Link& link = graph.links[index];
    const int32_t skipped = result.row_of[link.to] - result.row_of[link.from] - 1;
    if (skipped < 0 || skipped > lengths[link.net]) {
      result.detours.push_back(index);
      continue;
    }
    if (skipped > 0 && lane_start[link.net] < 0) {
      lane_start[link.net] = static_cast<int32_t>(result.row_of.size());
      for (int32_t step = 0, upper = link.from; step < lengths[link.net]; ++step) {
        const int32_t lower = lane_start[link.net] + step;
        result.row_of.push_back(result.row_of[upper] + 1);
        result.segments.push_back({upper, lower, link.net});
        upper = lower;
      }
    }
    const int32_t upper = skipped == 0 ? link.from : lane_start[link.net] + skipped - 1;
    result.segments.push_back({upper, link.to, link.net, index});
  }
  const size_t vertices = result.row_of.size();
  const auto& segments = result.segments;
  result.above = Groups(vertices, segments.size(), [&](size_t i) { return segments[i].lower; });
  result.below = Groups(vertices, segments.size(), [&](size_t i) { return segments[i].upper; });
  return result;
}

}  // namespace ql::layout
