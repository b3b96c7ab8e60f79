// Each step is planned before the next is worked out: limits, channel factors, then ranges, then
// layers. No technique helps every model, so the outputs on the samples set aside have the last
// word.

#include "core/refine/refine.h"

#include <cmath>

#include "core/apply/apply.h"
#include "core/refine/column_factors.h"
#include "core/refine/equalise.h"
#include "core/refine/fit_layers.h"
#include "core/refine/limits.h"
#include "core/refine/range_search.h"
#include "core/refine/referee.h"

namespace ql {
namespace {

class Refiner {
 public:
  Refiner(const PreparedModel& model, const Settings& settings, const Statistics* statistics,
          Constraints constraints, RefineFor purpose, Progress& progress)
      : model_(model),
        settings_(settings),
        statistics_(statistics),
        constraints_(std::move(constraints)),
        purpose_(purpose),
        progress_(progress),
        plain_(plan_with({}, settings)),
        refines_ranges_(settings.refine && statistics != nullptr && !settings.recipe.ranges) {}

  Refinement run(const Samples& samples) {
    const PlanSummary summary = summarise(plain_);
    // Integer ports need their ranges even if no op is quantized.
    const bool idle =
        summary.static_ops + summary.weight_ops == 0 && settings_.recipe.roles.empty();
    if (plain_.provisional || idle) return {};
    if (samples.empty()) {
      if (!refines_ranges_) return {};
      return {.ranges = clipped_ranges(model_.model(), plain_, *statistics_)};
    }
    samples_ = samples;
    split_ = split_samples(model_.model(), samples);
    roles_ = {model_.model(), settings_.recipe.roles, samples};
    Refinement asked = with_port_limits();
    asked.columns = choose_column_factors(model_, plain_, samples, progress_);
    if (!settings_.refine) return with_layers(std::move(asked), FitGoal::kOnlyGptq);

    referee_.emplace(model_.model(), split_, statistics_ != nullptr ? *statistics_ : Statistics(),
                     roles_, progress_);
    const Refinement cautious = refines_ranges_ ? trimmed(asked) : asked;
    const FitGoal goal = purpose_ == RefineFor::kExport ? FitGoal::kInSequence : FitGoal::kAlone;
    Refinement best = with_layers(refines_ranges_ ? bolder(cautious) : cautious, goal);
    if (purpose_ != RefineFor::kExport) return best;

    Referee::Entry plain = entry_for(asked, settings_);
    Referee::Entry refined = entry_for(best, settings_);

    if (!referee_->is_worse(refined, plain)) return best;
    if (refines_ranges_) {
      best = with_layers(cautious, goal);
      if (Referee::Entry second = entry_for(best, settings_); !referee_->is_worse(second, plain))
        return best;
    }
    asked.remarks.emplace_back(
        Cause::kMeasured,
        "Refinement is left out: on samples set aside, the outputs had {} dB "
        "with it and {} dB without.",
        std::round(10 * refined.snr_db()) / 10, std::round(10 * plain.snr_db()) / 10);
    return with_layers(std::move(asked), FitGoal::kOnlyGptq);
  }

 private:
  Plan plan_with(Refinement refinement, const Settings& settings) const {
    Constraints constraints = constraints_;
    constraints.refinement = std::make_shared<const Refinement>(std::move(refinement));
    return make_plan(model_, settings, statistics_, constraints);
  }

  Referee::Entry entry_for(const Refinement& refinement, const Settings& settings) const {
    return referee_->enter(apply_plan(model_, plan_with(refinement, settings), progress_));
  }

  const Model& model_of(const Refinement& refinement) const {
    return refined_model(model_, &refinement).model();
  }
  const Statistics& statistics_of(const Refinement& refinement) const {
    return refinement.statistics ? *refinement.statistics : *statistics_;
  }

  /// What the outputs' roles call for, which is no matter of luck.
  Refinement with_port_limits() const {
    if (statistics_ == nullptr || roles_.roles().empty()) return {};
    const LimitTask all = {model_.model(), plain_, *statistics_, roles_, samples_, progress_};
    ChosenLimits limits = limit_boxes(all);
    if (settings_.refine)
      limits.merge(
          limit_state({all.model, plain_, *statistics_, roles_, split_.fitting, progress_}));
    return with_limits({.remarks = report_growing_state(all)}, limits, all);
  }

  /// Whether the model is a detector or a stream, whose plain errors say little.
  bool has_job() const {
    return std::ranges::any_of(
        roles_.roles(), [](const auto& each) { return each.second.kind != RoleKind::kIgnored; });
  }

  Refinement with_activation_limits(const Refinement& refinement, Tails tails) const {
    const Plan plan = plan_with(refinement, settings_);
    const Model& model = model_of(refinement);
    const Statistics& statistics = statistics_of(refinement);
    const ChosenLimits limits =
        limit_activations({model, plan, statistics, roles_, split_.fitting, progress_}, tails);
    return with_limits(refinement, limits, {model, plan, statistics, roles_, samples_, progress_});
  }

  Refinement trimmed(Refinement refinement) const {
    refinement.ranges.clear();
    refinement.ranges = trimmed_ranges(model_of(refinement), plan_with(refinement, settings_));
    return refinement;
  }

  /// Adds what may lose something: limits, channel factors and clipping.
  Refinement bolder(const Refinement& cautious) {
    const Refinement limited =
        has_job() ? trimmed(with_activation_limits(cautious, Tails::kExtreme)) : cautious;
    Refinement result =
        equalise(limited, refined_model(model_, &limited), plan_with(limited, settings_),
                 statistics_of(limited), split_.fitting, progress_);
    if (has_job()) result = with_activation_limits(trimmed(std::move(result)), Tails::kAll);
    result.ranges.clear();
    const Plan observed = plan_with(result, settings_);
    result.ranges = trimmed_ranges(model_of(result), observed);

    // A histogram cannot know that a detector's large values are what suppresses false detections.
    if (roles_.has_detections(split_.fitting.subgraph(0))) return result;
    Refinement clipped = result;
    clipped.ranges = logit_ranges(model_of(result), observed, split_.fitting, progress_);
    clipped.ranges.merge(clipped_ranges(model_of(result), observed, statistics_of(result)));

    // The outputs have already said how far these are best cut.
    std::erase_if(clipped.ranges,
                  [&](const auto& each) { return result.limits.contains(each.first); });
    clipped.ranges.insert(result.ranges.begin(), result.ranges.end());

    // The noise of narrow weights that are not fitted yet would drown what clipping does.
    Settings finer = settings_;
    for (Rule& rule : finer.recipe.rules) {
      if (rule.scheme.mode() == Mode::kStatic && rule.scheme.weights) rule.scheme.weights->bits = 8;
    }
    Referee::Entry with = entry_for(clipped, finer);
    Referee::Entry without = entry_for(result, finer);
    return referee_->is_worse(with, without) ? result : clipped;
  }

  Refinement with_layers(Refinement refinement, FitGoal goal) const {
    refinement.layers =
        fit_layers(model_, plan_with(refinement, settings_), split_, roles_, goal, progress_);
    return refinement;
  }

  const PreparedModel& model_;
  const Settings& settings_;
  const Statistics* statistics_;
  Constraints constraints_;
  RefineFor purpose_;
  Progress& progress_;
  Plan plain_;
  bool refines_ranges_;
  Samples samples_;
  RoleView roles_;
  SampleSplit split_;
  std::optional<Referee> referee_;
};

void note_unbounded_boxes(const Model& model, const Recipe& recipe, Refinement& refinement) {
  for (const auto& [port, role] : resolve_roles(model, recipe.roles)) {
    const TensorRef ref = {port.first, model.subgraphs[port.first].outputs[port.second]};
    if (role.kind == RoleKind::kBoxes)
      refinement.limits.try_emplace(ref, Cause::kNoStatistics,
                                    "No sample has a detection, so its range holds all boxes.");
  }
}

}  // namespace

std::shared_ptr<const Refinement> refine(const PreparedModel& model, const Settings& settings,
                                         const Statistics* statistics, const Samples& samples,
                                         Constraints constraints, Progress& progress,
                                         RefineFor purpose) {
  const auto learns_from_samples = [](const Rule& rule) {
    return rule.scheme.algorithm == Algorithm::kGptq || rule.scheme.algorithm == Algorithm::kOscar;
  };
  const bool has_roles = !RoleView(model.model(), settings.recipe.roles, samples).roles().empty();
  if (!settings.refine && !has_roles &&
      std::ranges::none_of(settings.recipe.rules, learns_from_samples))
    return nullptr;
  Refinement result =
      Refiner(model, settings, statistics, std::move(constraints), purpose, progress).run(samples);
  note_unbounded_boxes(model.model(), settings.recipe, result);
  const bool idle = !result.model && result.limits.empty() && result.ranges.empty() &&
                    result.columns.empty() && result.layers.empty() && result.remarks.empty();
  return idle ? nullptr : std::make_shared<const Refinement>(std::move(result));
}

}  // namespace ql
