#include <algorithm>
#include <limits>

#include "core/layout/phases.h"

namespace ql::layout {
namespace {

constexpr int32_t kLeastBend = 8;
constexpr int32_t kMostBend = 90;
constexpr int32_t kPortMargin = 14;
constexpr int32_t kDetourGap = 14;
constexpr int32_t kDetourTracks = 32;

/// The x that a line heads for, and the net or link whose port it needs.
using Heading = std::pair<int32_t, int32_t>;

/// Spreads ports along one side of a box in the order of their headings. A line that goes
/// straight on keeps the middle.
void spread_ports(std::vector<Heading>& headings, const Rect& box, int32_t y,
                  std::vector<Port>& ports) {
  if (headings.empty()) return;
  std::ranges::sort(headings);
  const auto straight = std::ranges::find(headings, box.centre_x(), &Heading::first);
  // Counted in half pitches, so that an even number of ports can be centred.
  const auto last = 2 * (static_cast<int32_t>(headings.size()) - 1);
  const auto middle =
      straight == headings.end() ? last / 2 : 2 * static_cast<int32_t>(straight - headings.begin());
  const int32_t reach = std::max({middle, last - middle, 1});
  const int32_t span = std::min(kPortPitch * reach / 2, box.width() / 2 - kPortMargin);
  for (int32_t i = 0; i < std::ssize(headings); ++i) {
    const auto offset = static_cast<int32_t>(int64_t{2 * i - middle} * span / reach);
    ports[headings[i].second] = {{box.centre_x() + offset, y},
                                 last == 0 ? box.width() : 2 * span / reach};
  }
}

class Router {
 public:
  Router(const Graph& graph, const Hierarchy& hierarchy, const std::vector<int32_t>& x)
      : graph_(graph), hierarchy_(hierarchy), x_(x) {}

  Layout run() {
    stack_rows();
    choose_ports();
    draw_segments();
    draw_detours();
    return std::move(layout_);
  }

 private:
  /// The further lines travel sideways between two rows, the more height they get for it.
  void stack_rows() {
    layout_.boxes.resize(graph_.boxes.size());
    int32_t top = 0;
    for (const auto& row : hierarchy_.rows) {
      int32_t bottom = top;
      int32_t travel = 0;
      for (const int32_t vertex : row) {
        for (const int32_t segment : hierarchy_.below[vertex]) {
          travel = std::max(travel, std::abs(x_[vertex] - x_[hierarchy_.segments[segment].lower]));
        }
        if (hierarchy_.is_lane(vertex)) continue;
        const Size size = graph_.boxes[vertex];
        const int32_t left = x_[vertex] - size.width / 2;
        layout_.boxes[vertex] = {left, top, left + size.width, top + size.height};
        bottom = std::max(bottom, top + size.height);
      }
      bend_ends_.push_back(top - kArrivalRun);
      bend_starts_.push_back(bottom + kDepartureRun);
      const int32_t bend = travel == 0 ? 0 : std::min(3 * kLeastBend + travel / 16, kMostBend);
      top = bottom + kDepartureRun + std::max(bend, kLeastBend) + kArrivalRun;
    }
    layout_.bounds = layout_.boxes.front();
    for (const Rect& box : layout_.boxes) layout_.bounds = layout_.bounds.united(box);
    for (const int32_t x : x_) layout_.bounds = layout_.bounds.united({x, 0, x, 0});
  }

  void choose_ports() {
    const auto& links = graph_.links;
    std::vector<int32_t> comes_from(links.size(), std::numeric_limits<int32_t>::max());
    std::vector<int32_t> goes_to(hierarchy_.nets, std::numeric_limits<int32_t>::max());
    for (const Hierarchy::Segment& segment : hierarchy_.segments) {
      if (segment.link >= 0) comes_from[segment.link] = x_[segment.upper];
      if (!hierarchy_.is_lane(segment.upper) && goes_to[segment.net] != x_[segment.upper]) {
        goes_to[segment.net] = x_[segment.lower];
      }
    }
    const Groups arriving(hierarchy_.boxes, links.size(), [&](size_t i) { return links[i].to; });
    const Groups leaving(hierarchy_.boxes, links.size(), [&](size_t i) { return links[i].from; });
    layout_.arrivals.resize(links.size());
    layout_.departures.resize(hierarchy_.nets);
    std::vector<bool> has_port(hierarchy_.nets);
    std::vector<Heading> headings;
    for (int32_t box = 0; box < hierarchy_.boxes; ++box) {
      const Rect& rect = layout_.boxes[box];
      headings.clear();
      for (const int32_t link : arriving[box]) headings.emplace_back(comes_from[link], link);
      spread_ports(headings, rect, rect.top, layout_.arrivals);
      headings.clear();
      for (const int32_t link : leaving[box]) {
        const int32_t net = links[link].net;
        if (!has_port[net]) headings.emplace_back(goes_to[net], net);
        has_port[net] = true;
      }
      spread_ports(headings, rect, rect.bottom, layout_.departures);
      for (const auto& [heading, net] : headings) {
        const Point port = layout_.departures[net].at;
        add(port, {port.x, bend_starts_[hierarchy_.row_of[box]]}, net, -1);
      }
    }
  }

  void draw_segments() {
    for (const Hierarchy::Segment& segment : hierarchy_.segments) {
      const int32_t row = hierarchy_.row_of[segment.upper];
      const bool from_lane = hierarchy_.is_lane(segment.upper);
      const Point start{from_lane ? x_[segment.upper] : layout_.departures[segment.net].at.x,
                        bend_starts_[row]};
      const Point end = segment.link >= 0 ? layout_.arrivals[segment.link].at
                                          : Point{x_[segment.lower], bend_starts_[row + 1]};
      const Point bend_end{end.x, bend_ends_[row + 1]};
      add(start, bend_end, segment.net, segment.link);
      add(bend_end, end, segment.net, segment.link);
    }
  }

  void draw_detours() {
    const int32_t side = layout_.bounds.right + 2 * kDetourGap;
    for (const int32_t index : hierarchy_.detours) {
      const Link& link = graph_.links[index];
      const int32_t track = side + kDetourGap * (link.net % kDetourTracks);
      const Point end = layout_.arrivals[index].at;
      const int32_t leave = bend_starts_[hierarchy_.row_of[link.from]];
      const int32_t arrive = end.y - kArrivalRun;
      Point from{layout_.departures[link.net].at.x, leave};
      for (const Point to : {Point{track, leave}, {track, arrive}, {end.x, arrive}, end}) {
        add(from, to, link.net, index);
        layout_.bounds = layout_.bounds.united(Rect::spanning(from, to));
        from = to;
      }
    }
  }

  /// Lengthens the last stroke if this one carries straight on from it.
  void add(Point from, Point to, int32_t net, int32_t link) {
    if (!layout_.strokes.empty()) {
      Stroke& last = layout_.strokes.back();
      if (last.net == net && last.link == link && last.to == from && last.from.x == from.x &&
          from.x == to.x) {
        last.to = to;
        return;
      }
    }
    layout_.strokes.push_back({from, to, net, link});
  }

  const Graph& graph_;
  const Hierarchy& hierarchy_;
  const std::vector<int32_t>& x_;
  /// By row: where the bends below it start, and where those above it end.
  std::vector<int32_t> bend_starts_;
  std::vector<int32_t> bend_ends_;
  Layout layout_;
};

}  // namespace

Layout route(const Graph& graph, const Hierarchy& hierarchy, const std::vector<int32_t>& x) {
  return Router(graph, hierarchy, x).run();
}

}  // namespace ql::layout
