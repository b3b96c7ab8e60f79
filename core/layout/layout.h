#pragma once

#include <vector>

#include "core/layout/geometry.h"
#include "core/support/progress.h"

// Top-down layout of a directed graph, in four phases with a file each:
//
//   layering   gives every box a row. A net that skips rows gets one lane through them, shared by
//              all its links, so an attention mask with a hundred readers is still one line.
//   ordering   sorts each row so that few lines cross.
//   placement  joins boxes and lanes into straight columns, longest chain first, and packs them.
//   routing    chooses ports and draws the lines. They bend only between rows, never over a box.
//
// No phase recurses or depends on hash order, and each is close to linear in boxes plus lanes.

namespace ql::layout {

/// A line from one box to another. Links of one net leave the same box by the same port.
struct Link {
  int32_t net = 0;
  int32_t from = 0;
  int32_t to = 0;
};

struct Graph {
  std::vector<Size> boxes;
  /// Nets are numbered from 0. Cycles and repeated links are allowed.
  std::vector<Link> links;
};

/// A piece of a line: straight if it is vertical or horizontal, otherwise an S-curve that leaves
/// and arrives vertically.
struct Stroke {
  Point from;
  Point to;
  int32_t net = 0;
  /// The one link it serves, or -1 for a part that the net's links share.
  int32_t link = -1;
  bool operator==(const Stroke&) const = default;
};

/// Where a line meets a box, and how far it is from there to the box's next such point.
struct Port {
  Point at;
  int32_t room = 0;
};

struct Layout {
  std::vector<Rect> boxes;
  std::vector<Stroke> strokes;
  std::vector<Port> departures;  ///< By net.
  std::vector<Port> arrivals;    ///< By link.
  Rect bounds;
};

/// Lines run straight for this long below and above every row, which leaves room for labels.
constexpr int32_t kDepartureRun = 16;
constexpr int32_t kArrivalRun = 25;
/// Ports are this far apart where their box is wide enough.
constexpr int32_t kPortPitch = 84;

Layout lay_out(const Graph& graph, const Progress& progress);

}  // namespace ql::layout
