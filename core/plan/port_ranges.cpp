// What the application does with a port can matter more than the values that it held.

#include <cmath>

#include "core/calibration/statistics.h"
#include "core/data/feeds.h"
#include "core/plan/planning.h"
#include "core/plan/refinement.h"
#include "core/plan/role_suggestions.h"

namespace ql {
namespace {

/// Extremes are rare if the median sample spans less than this share of the range.
constexpr double kRareShare = 1.0 / 8;
/// The middle half of the values then has to span more steps than this.
constexpr double kFewestSteps = 2;

void bound_port(Planning& planning, TensorId port, Range range, const Reason& why) {
  TensorFacts& facts = planning.facts[port];
  if (facts.pinned() || !facts.observed || !planning.is_float(port)) return;
  facts.pinned_by = port;
  facts.range = range;
  facts.given = why;
}

/// The coarsest 8-bit step on the last stretch to an output, where ops only move values; 0 if there
/// is none.
float step_of_output(const Planning& planning, TensorId output) {
  float step = 0;
  const auto consider = [&](const Form& form) {
    if (form.affine() != nullptr && type_bits(form.type) == 8)
      step = std::max(step, form.affine()->scale);
  };
  consider(planning.plan.tensors[output].demands.back().form);
  std::set<TensorId> seen = {output};
  for (std::vector<TensorId> pending = {output}; !pending.empty();) {
    const TensorId id = pending.back();
    pending.pop_back();
    consider(planning.plan.tensors[id].produced);
    const OpId producer = planning.links.producer(id);
    if (!producer.valid() || !shares_scale(planning.graph.ops[producer].code)) continue;
    for (const TensorId input : planning.data_inputs(planning.graph.ops[producer])) {
      if (seen.insert(input).second) pending.push_back(input);
    }
  }
  return step;
}

bool is_set_by_rare_extremes(const Planning& planning, TensorId output) {
  const auto& extents = planning.statistics->contents().extents;
  const auto found = extents.find(planning.ref(output));
  return found != extents.end() &&
         found->second.quantile(0.5) < kRareShare * planning.facts[output].observed->width();
}

void refuse_output(Planning& planning, size_t position, float step) {
  const TensorId output = planning.graph.outputs[position];
  const Model& model = planning.prepared.model();
  const TensorStatistics& seen = *planning.facts[output].statistics;
  std::vector<OutputRole> roles = suggest_roles(model, planning.statistics);
  const PortRoles suggested = resolve_roles(model, roles);
  const auto own = suggested.find({planning.id, position});
  const bool logits = own != suggested.end() && own->second.kind == RoleKind::kLogits;
  if (!logits && !is_set_by_rare_extremes(planning, output)) return;

  const std::string extreme =
      planning.statistics->sample_name(-seen.min > seen.max ? seen.min_sample : seen.max_sample);
  Reason why(
      Cause::kRole,
      "The output {} reaches [{}, {}]{}, which makes its step {}, but half of its values lie "
      "in [{}, {}]: a typical sample would keep only a level or two.",
      planning.ref(output), seen.min, seen.max, extreme.empty() ? "" : " on " + extreme, step,
      seen.histogram.quantile(0.25), seen.histogram.quantile(0.75));
  if (planning.roles.contains({planning.id, position})) {
    why.then("Boxes get their range from samples with detections, so add some, or pin its range.");
  } else if (own != suggested.end()) {
    std::string options;
    for (const OutputRole& role : roles)
      options += (options.empty() ? "--role " : " --role ") + format_role(role);
    why.then("Give it a role, as with {}, or pin its range.", options)
        .fixed_by(SetRoles{std::move(roles)});
  } else {
    why.then("Give it a role with --role, or pin its range.");
  }
  const Range usual = {seen.histogram.quantile(0.05), seen.histogram.quantile(0.95)};
  const auto room = static_cast<float>(usual.width());
  const Range pin = logits ? useful_logits({seen.min, seen.max}, 0)
                           : Range{usual.min - room, usual.max + room}.within({seen.min, seen.max});
  why.fixed_by(SetPin{planning.ref(output), pin.width() > 0 ? pin : Range{seen.min, seen.max}});
  // It comes first, since a role also ends what else is said against the output.
  planning.whole.refusals.insert(planning.whole.refusals.begin(), std::move(why));
}

}  // namespace

void bound_ports(Planning& planning) {
  for (const auto& [port, role] : planning.roles) {
    if (port.first != planning.id || role.kind != RoleKind::kLogits) continue;
    const TensorId output = planning.graph.outputs[port.second];
    bound_port(
        planning, output,
        useful_logits(planning.facts[output].observed.value_or(Range()), role.cut),
        {Cause::kRole, "{} holds logits, of which only those near the threshold {} are told apart.",
         planning.ref(output), role.cut});
  }
  if (!planning.whole.refinement) return;
  for (const auto& [ref, why] : planning.whole.refinement->limits) {
    if (ref.subgraph == planning.id && why.cause == Cause::kRole)
      bound_port(planning, ref.tensor, planning.graph.limits.at(ref.tensor).ranges.front(), why);
  }
}

void refuse_rare_extremes(Planning& planning) {
  if (planning.statistics == nullptr || planning.prepared.caller(planning.id)) return;
  for (size_t i = planning.graph.outputs.size(); i-- > 0;) {
    const TensorId output = planning.graph.outputs[i];
    const TensorFacts& facts = planning.facts[output];
    const auto role = planning.roles.find({planning.id, i});
    // Boxes get their range from refinement, which says so if it has none to give.
    const bool lacks_range = planning.whole.refinement &&
                             planning.whole.refinement->limits.contains(planning.ref(output));
    if ((role != planning.roles.end() && !(role->second.kind == RoleKind::kBoxes && lacks_range)) ||
        facts.statistics == nullptr || facts.statistics->histogram.empty() || facts.pinned() ||
        !facts.clamp.empty() || planning.plan.tensors[output].origin.cause == Cause::kFixedScale ||
        (facts.observed->min >= 0 && facts.observed->max <= 1)) {
      continue;
    }
    const float step = step_of_output(planning, output);
    const Histogram& values = facts.statistics->histogram;
    if (step > 0 && values.quantile(0.75) - values.quantile(0.25) <= kFewestSteps * step)
      refuse_output(planning, i, step);
  }
}

void warn_of_constant_state(Planning& planning) {
  const auto constant = [&](TensorId input) {
    const TensorStatistics* seen = planning.facts[input].statistics;
    return seen != nullptr && seen->min == seen->max;
  };
  if (std::ranges::none_of(planning.graph.inputs, constant)) return;
  const Model& model = planning.prepared.model();
  for (const EntryPoint& entry : entry_points(model)) {
    if (entry.subgraph != planning.id) continue;
    for (const Feed feed : suggest_feeds(model, entry)) {
      const TensorId input = planning.graph.inputs[feed.input];
      if (!constant(input)) continue;
      planning.whole.warnings.emplace_back(
          Cause::kRole,
          "The input {} looks like state, but was {} in every sample, so the ranges are those of a "
          "stream's first step. Calibrate on one sequence a file, with {}.",
          planning.ref(input), planning.facts[input].statistics->min, feed_options(entry, {feed}));
    }
  }
}

}  // namespace ql
