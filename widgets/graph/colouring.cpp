#include "core/support/text.h"
#include "widgets/common/op_facts.h"
#include "widgets/common/tuning.h"
#include "widgets/common/wording.h"
#include "widgets/graph/overlay.h"

namespace ql::ui {
namespace {

using Swatches = std::vector<Colouring::Swatch>;

/// There are no more colours that stay apart.
constexpr int kMostRuleColours = 6;

/// Gives each op the swatch that `choose` names, and keeps only the swatches in use.
template <class Choose>
Colouring colour_ops(const Subgraph& graph, const Swatches& swatches, Choose choose) {
  Colouring colouring;
  std::vector<uint8_t> position(swatches.size());
  for (const Op& op : graph.ops) position[colouring.swatch_of.emplace_back(choose(op))] = 1;
  for (size_t i = 0; i < swatches.size(); ++i) {
    if (position[i] == 0) continue;
    position[i] = static_cast<uint8_t>(colouring.legend.size());
    colouring.legend.push_back(swatches[i]);
  }
  for (uint8_t& swatch : colouring.swatch_of) swatch = position[swatch];
  return colouring;
}

Colouring all_alike(const Subgraph& graph, const QString& why) {
  return colour_ops(graph, {{why, neutral_colour()}}, [](const Op&) { return 0; });
}

Colouring by_kind(const Subgraph& graph) {
  const std::array colours = {neutral_colour(),   category_colour(4), category_colour(1),
                              category_colour(3), category_colour(6), category_colour(5),
                              category_colour(0)};
  Swatches swatches;
  for (size_t i = 0; i < colours.size(); ++i) swatches.push_back({kOpKindNames[i], colours[i]});
  return colour_ops(graph, swatches,
                    [](const Op& op) { return static_cast<int>(kind_of(op.code)); });
}

Colouring by_scheme(const Subgraph& graph, const SubgraphPlan& plan) {
  const Swatches swatches = {{"nothing to quantize", neutral_colour()},
                             {"int8", category_colour(0)},
                             {"int16", category_colour(1)},
                             {"dynamic", category_colour(4)},
                             {"weight-only", category_colour(3)},
                             {"float", category_colour(2)}};
  return colour_ops(graph, swatches, [&](const Op& op) {
    if (!op.origin.valid() || plan.ops[op.origin].reason.cause == Cause::kNothingToDo) return 0;
    const Scheme& scheme = plan.ops[op.origin].scheme;
    if (scheme.mode() == Mode::kFloat) return 5;
    if (scheme.activations) return scheme.activations->bits == 16 ? 2 : 1;
    return scheme.mode() == Mode::kDynamic ? 3 : 4;
  });
}

Colouring by_rule(const Subgraph& graph, const Assessment& assessment, SubgraphId id) {
  Swatches swatches = {{"no rule", neutral_colour()}};
  IdVector<RuleId, int> swatch_of(assessment.rule_uses.size(), kMostRuleColours + 1);
  for (const RuleId rule : assessment.rule_uses.ids()) {
    if (assessment.rule_uses[rule].wins == 0 || std::ssize(swatches) > kMostRuleColours) continue;
    swatch_of[rule] = static_cast<int>(swatches.size());
    const Scheme& scheme = assessment.settings.recipe.rules[rule].scheme;
    swatches.push_back({QString("rule %1: %2").arg(rule.value).arg(shown(describe(scheme))),
                        category_colour(swatch_of[rule] - 1)});
  }
  swatches.resize(kMostRuleColours + 2, {"later rules", category_colour(kMostRuleColours)});
  return colour_ops(graph, swatches, [&](const Op& op) {
    const RuleId rule = op.origin.valid() ? assessment.plan.op({id, op.origin}).rule : RuleId();
    return rule.valid() ? swatch_of[rule] : 0;
  });
}

/// In steps of four, down from the largest.
Colouring by_size(const layout::Diagram& diagram) {
  const Model& model = *diagram.request.model;
  const Subgraph& graph = diagram.subgraph();
  IdVector<OpId, uint64_t> bytes(graph.ops.size());
  uint64_t most = 1;
  for (const layout::NodeId node : diagram.nodes.ids()) {
    for (const auto& row : diagram.rows_of(node)) {
      const Tensor& stored = graph.tensors[row.stored.valid() ? row.stored : row.tensor];
      most = std::max(most, bytes[diagram.nodes[node].op] += model.buffers[stored.buffer].size());
    }
  }
  const uint64_t top = std::bit_floor(most);
  const std::array limits = {std::max<uint64_t>(top / 64, 1), std::max<uint64_t>(top / 16, 1),
                             std::max<uint64_t>(top / 4, 1), top};
  Swatches swatches = {{"under " + shown(format_bytes(limits[0])), neutral_colour()}};
  for (int i = 0; i < 4; ++i) {
    swatches.push_back({"from " + shown(format_bytes(limits[i])), heat_colour(i / 3.0)});
  }
  return colour_ops(graph, swatches, [&](const Op& op) {
    return std::ranges::upper_bound(limits, bytes[OpId(&op - graph.ops.data())]) - limits.begin();
  });
}

/// In steps of one bit up from the worst. `what` names the SNR, and `none` the ops without one.
Colouring by_snr(const Subgraph& graph, std::map<OpId, double> own, const QString& what,
                 const QString& none, bool stale) {
  constexpr int kStep = 6;
  constexpr double kExact = 100;
  std::erase_if(own, [](const auto& entry) { return !(entry.second <= kExact); });
  double worst = kExact;
  for (auto& [op, snr] : own) worst = std::min(worst, snr = std::max(snr, -kExact));
  const int lowest = static_cast<int>(std::floor(worst + kStep / 2.0));
  const QString note = stale ? ", before the edit" : "";
  Swatches swatches = {{none, neutral_colour()},
                       {what + QString(" above %1 dB").arg(lowest + 2 * kStep), heat_colour(0)}};
  for (int step = 2; step >= 0; --step) {
    swatches.push_back(
        {QString("below %1 dB").arg(lowest + step * kStep) + note, heat_colour(1 - step / 3.0)});
  }
  return colour_ops(graph, swatches, [&](const Op& op) {
    const auto found = own.find(op.origin);
    if (found == own.end()) return 0;
    return std::clamp(3 - static_cast<int>(std::floor((found->second - lowest) / kStep)), 1, 4);
  });
}

Colouring by_error(const Subgraph& graph, const Comparison& comparison, SubgraphId id, bool stale) {
  std::map<OpId, double> own;
  for (const OpComparison& op : comparison.ops) {
    if (op.reference.subgraph == id && op.own.count() > 0) own[op.reference.op] = op.own.snr_db();
  }
  return by_snr(graph, std::move(own), "own SNR", "no error of its own", stale);
}

/// By what each op costs at the outputs with the precision that the plan gives it.
Colouring by_sensitivity(const Subgraph& graph, const Sensitivity& measured, const Plan& plan,
                         SubgraphId id) {
  std::map<OpId, double> costs;
  for (const SensitivityTable::Row& row : measured.table.rows) {
    const auto* option = Sensitivity::option_for(row, plan.op(row.op).scheme);
    if (row.op.subgraph == id && option != nullptr) costs[row.op.op] = option->snr_db();
  }
  return by_snr(graph, std::move(costs), "output SNR", "no cost, or not measured", false);
}

}  // namespace

Colouring make_colouring(const Snapshot& snapshot, const layout::Diagram& diagram, ColourBy by) {
  const Subgraph& graph = diagram.subgraph();
  const SubgraphId id = diagram.request.subgraph;
  if (by == ColourBy::kKind) return by_kind(graph);
  if (by == ColourBy::kSize) return by_size(diagram);
  if (by == ColourBy::kError) {
    if (snapshot.comparison) return by_error(graph, *snapshot.comparison, id, snapshot.stale);
    return all_alike(graph, "add data and quantize to measure errors");
  }
  if (!snapshot.assessment) return all_alike(graph, "no plan yet");
  if (by == ColourBy::kSensitivity) {
    if (snapshot.sensitivity)
      return by_sensitivity(graph, *snapshot.sensitivity, snapshot.assessment->plan, id);
    return all_alike(graph, snapshot.samples ? "not measured yet; see Sensitivity"
                                             : "add data to measure sensitivity");
  }
  if (by == ColourBy::kRule) return by_rule(graph, *snapshot.assessment, id);
  return by_scheme(graph, snapshot.assessment->plan.subgraphs[id]);
}

}  // namespace ql::ui
