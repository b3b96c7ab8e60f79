#include "core/layout/layout.h"

#include <gmock/gmock.h>

#include <random>

#include "core/layout/diagram.h"
#include "core/layout/phases.h"
#include "tests/support/graph_builder.h"

namespace ql::layout {
namespace {

/// Equal boxes, with one net for each box's output.
Graph boxes_linked(int count, const std::vector<std::pair<int, int>>& links) {
  Graph graph{std::vector<Size>(count, {200, 30})};
  for (const auto& [from, to] : links) graph.links.push_back({from, from, to});
  return graph;
}

Graph tangle(unsigned seed) {
  std::mt19937 random(seed);
  const auto below = [&](int limit) { return static_cast<int32_t>(random() % limit); };
  Graph graph;
  const int count = 2 + below(60);
  for (int box = 0; box < count; ++box)
    graph.boxes.push_back({100 + 2 * below(99), 28 + below(60)});
  for (int link = below(2 * count); link > 0; --link) {
    int from = below(count);
    int to = below(count);
    if (from > to && below(10) > 0) std::swap(from, to);
    graph.links.push_back({2 * from + below(2), from, to});
  }
  return graph;
}

Rect interior(const Rect& box) {
  return {box.left + 1, box.top + 1, box.right - 1, box.bottom - 1};
}

TEST(Layout, KeepsTheMainChainStraightPastSkipConnections) {
  const Layout layout = lay_out(
      boxes_linked(7, {{0, 3}, {0, 1}, {1, 2}, {2, 3}, {3, 4}, {4, 5}, {5, 6}, {3, 6}}), {});
  for (int box = 1; box < 7; ++box) {
    EXPECT_EQ(layout.boxes[box].centre_x(), layout.boxes[0].centre_x());
    EXPECT_GT(layout.boxes[box].top, layout.boxes[box - 1].bottom);
  }
}

TEST(Layout, CentresAFanOfEqualBranches) {
  const Layout layout =
      lay_out(boxes_linked(5, {{0, 1}, {0, 2}, {0, 3}, {1, 4}, {3, 4}, {2, 4}}), {});
  EXPECT_EQ(layout.boxes[0].left, layout.boxes[2].left);
  EXPECT_EQ(layout.boxes[4].left, layout.boxes[2].left);
}

TEST(Layout, UntanglesWhatTheFirstOrderCrosses) {
  Hierarchy hierarchy = assign_rows(boxes_linked(6, {{0, 3}, {0, 4}, {1, 5}, {2, 3}, {1, 4}}));
  reduce_crossings(hierarchy, {});
  EXPECT_EQ(count_crossings(hierarchy), 0);
  Hierarchy complete = assign_rows(boxes_linked(4, {{0, 2}, {0, 3}, {1, 2}, {1, 3}}));
  reduce_crossings(complete, {});
  EXPECT_EQ(count_crossings(complete), 1);
}

TEST(Layout, PutsALateInputJustAboveItsReader) {
  const Layout layout = lay_out(boxes_linked(5, {{0, 1}, {1, 2}, {2, 3}, {4, 3}}), {});
  EXPECT_EQ(layout.boxes[4].top, layout.boxes[2].top);
}

TEST(Layout, NothingCoversABoxEvenWithCycles) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    const Graph graph = tangle(seed);
    const Layout layout = lay_out(graph, {});
    const SpatialIndex index(layout.boxes);
    for (const Rect& box : layout.boxes) ASSERT_EQ(index.find(box).size(), 1) << seed;
    for (const Stroke& stroke : layout.strokes) {
      const Rect extent = Rect::spanning(stroke.from, stroke.to);
      for (const Rect& box : layout.boxes) ASSERT_FALSE(interior(box).meets(extent)) << seed;
    }
    for (size_t link = 0; link < graph.links.size(); ++link) {
      ASSERT_THAT(layout.strokes,
                  testing::Contains(testing::Field(&Stroke::to, layout.arrivals[link].at)));
      ASSERT_EQ(layout.arrivals[link].at.y, layout.boxes[graph.links[link].to].top);
    }
    ASSERT_TRUE(lay_out(graph, {}).strokes == layout.strokes);
  }
}

TEST(Layout, NestedSkipsDoNotGrowWithTheSquare) {
  constexpr int kCount = 20'000;
  std::vector<std::pair<int, int>> links;
  for (int box = 1; box < kCount; ++box) links.emplace_back(box - 1, box);
  for (int box = 0; box < kCount / 2 - 1; ++box) links.emplace_back(box, kCount - 1 - box);
  EXPECT_LT(assign_rows(boxes_linked(kCount, links)).row_of.size(), 20 * kCount);
}

TEST(SpatialIndex, FindsWhatAFullSearchFinds) {
  std::mt19937 random(1);
  const auto rect = [&] {
    const Point corner{static_cast<int32_t>(random() % 900), static_cast<int32_t>(random() % 9000)};
    return Rect::spanning(corner, {corner.x + 200, corner.y + (1 << random() % 14)});
  };
  std::vector<Rect> rects(300);
  std::ranges::generate(rects, rect);
  const SpatialIndex index(rects);
  for (int trial = 0; trial < 50; ++trial) {
    const Rect area = rect();
    std::vector<int32_t> expected;
    for (int32_t i = 0; i < std::ssize(rects); ++i) {
      if (rects[i].meets(area)) expected.push_back(i);
    }
    std::vector<int32_t> found = index.find(area);
    std::ranges::sort(found);
    EXPECT_EQ(found, expected);
  }
}

std::shared_ptr<const Model> two_blocks() {
  test::GraphBuilder g;
  TensorId x = g.input("x", {1, 4});
  for (const char* name : {"net/a/one/out", "net/a/two", "net/b/one", "net/b/two;other/name"}) {
    x = g.dense(x, name, 4);
  }
  return std::make_shared<Model>(g.finish({x}));
}

TEST(Scopes, LeaveOutLevelsThatGroupNothing) {
  const Scopes scopes(*two_blocks(), SubgraphId(0));
  std::vector<std::string> paths;
  for (const ScopeId id : scopes.ids()) paths.push_back(scopes[id].path);
  EXPECT_THAT(paths, testing::ElementsAre("", "net", "net/a", "net/b"));
  EXPECT_THAT(scopes.all_ops(ScopeId(2)), testing::ElementsAre(OpId(0), OpId(1)));
  EXPECT_EQ(scopes[ScopeId(1)].constant_bytes, 4 * 16 * sizeof(float));
}

TEST(Diagram, AFoldedScopeIsOneNode) {
  const Diagram diagram({.model = two_blocks(), .folded = {"net/a"}}, {});
  EXPECT_EQ(diagram.nodes.size(), 5);
  EXPECT_EQ(diagram.node_of[OpId(0)], diagram.node_of[OpId(1)]);
  EXPECT_EQ(diagram.edges.size(), 4);
}

TEST(Diagram, AnUnpackedConstantIsARowOfItsUser) {
  test::GraphBuilder g;
  const TensorId x = g.input("x", {1, 2});
  const TensorId stored = g.constant("half", {2}, DataType::FLOAT16, Buffer(Bytes(4)));
  const TensorId wide = g.op(OpCode::DEQUANTIZE, {stored}, "wide", {2});
  const TensorId sum = g.op(OpCode::ADD, {x, wide}, "sum", {1, 2});
  const Diagram diagram({std::make_shared<Model>(g.finish({sum}))}, {});
  ASSERT_EQ(diagram.rows_of(diagram.node_of[OpId(1)]).size(), 1);
  EXPECT_EQ(diagram.rows.front().stored, stored);
  EXPECT_EQ(diagram.node_of[OpId(0)], diagram.node_of[OpId(1)]);
}

}  // namespace
}  // namespace ql::layout
