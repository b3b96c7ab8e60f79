// Legacy uint8 arithmetic becomes int8. This pass is a plan that touches no float op, so that it
// and `quantize` cannot differ; core/plan/stored_forms.cpp has the rules.
//
//   uint8 x - CONV - uint8 y    =>    uint8 x - QUANTIZE - CONV - QUANTIZE - uint8 y
//              |                                            |
//     weights with a zero point                   symmetric weights per channel

#include "core/apply/apply.h"
#include "core/calibration/statistics.h"
#include "core/pipeline/optimize.h"
#include "core/plan/planner.h"
#include "core/plan/stored_forms.h"

namespace ql {

Rewritten uint8_to_int8(const Model& model, const PassOptions& options) {
  Settings settings = {.io = options.io, .refine = false};
  std::vector<OpRef> ops;
  for (const SubgraphId subgraph : model.subgraphs.ids()) {
    const Subgraph& graph = model.subgraphs[subgraph];
    for (const OpId id : graph.ops.ids()) {
      if (!computes_in_uint8(graph, graph.ops[id])) continue;
      ops.push_back({subgraph, id});
      settings.recipe.rules.add({.scheme = Scheme::make_static(), .op = ops.back()});
    }
  }
  if (ops.empty()) return {model};

  const PreparedModel prepared(model);
  // A port that is float has no range in these, and so stays float.
  const Statistics none;
  const Plan plan = make_plan(prepared, settings, &none);
  Progress quiet;
  Rewritten result = {apply_plan(prepared, plan, quiet)};
  for (const OpRef op : ops) {
    const OpId origin = model.op(op).origin;
    result.notes.push_back({plan.op(op).scheme.mode() == Mode::kStatic,
                            {op.subgraph, origin.valid() ? origin : op.op},
                            plan.op(op).reason.text(model)});
  }
  return result;
}

}  // namespace ql
