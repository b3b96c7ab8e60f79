#include "core/layout/layout.h"

#include "core/layout/phases.h"

namespace ql::layout {

Layout lay_out(const Graph& graph, const Progress& progress) {
  if (graph.boxes.empty()) return {};
  Hierarchy hierarchy = assign_rows(graph);
  reduce_crossings(hierarchy, progress);
  const std::vector<int32_t> x = place_columns(graph, hierarchy);
  progress.check();
  return route(graph, hierarchy, x);
}

}  // namespace ql::layout
