// Each step is planned before the next is worked out: channel factors, then ranges, then layers.
// No technique helps every model, so the outputs on the samples set aside have the last word.

#include "core/refine/refine.h"

#include <cmath>

#include "core/apply/apply.h"
#include "core/refine/column_factors.h"
#include "core/refine/equalise.h"
#include "core/refine/fit_layers.h"
#include "core/refine/output_trial.h"
#include "core/refine/range_search.h"

namespace ql {
namespace {

/// In dB. So few samples cannot tell a smaller loss from chance.
constexpr double kChance = 0.3;
/// In an output of a few scores, the one or two samples that are close calls carry most noise.
constexpr double kChanceInScores = 6;
constexpr int64_t kMostScores = 1024;
/// Of the outputs, which are held for all samples that are judged.
constexpr int64_t kMostJudgedValues = 1 << 24;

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
    if (plain_.provisional || summary.static_ops + summary.weight_ops == 0) return {};
    if (samples.empty()) {
      if (!refines_ranges_) return {};
      return {.ranges = clipped_ranges(model_.model(), plain_, *statistics_)};
    }
    Refinement asked = {.columns = choose_column_factors(model_, plain_, samples, progress_)};
    split_ = split_samples(model_.model(), samples);
    if (!settings_.refine) return with_layers(std::move(asked), FitGoal::kOnlyGptq);

    start_trial();
    Refinement cautious = asked;
    if (refines_ranges_) cautious.ranges = trimmed_ranges(model_.model(), plain_);
    const FitGoal goal = purpose_ == RefineFor::kExport ? FitGoal::kInSequence : FitGoal::kAlone;
    Refinement best = with_layers(refines_ranges_ ? bolder(cautious) : cautious, goal);
    if (purpose_ != RefineFor::kExport) return best;

    const double plain = snr_with(asked, settings_);
    const double refined = snr_with(best, settings_);
    if (refined >= plain - chance_) return best;
    if (refines_ranges_) {
      best = with_layers(std::move(cautious), goal);
      if (snr_with(best, settings_) >= plain - chance_) return best;
    }
    asked.remarks.emplace_back(
        Cause::kMeasured,
        "Refinement is left out: on samples set aside, the outputs had {} dB "
        "with it and {} dB without.",
        std::round(10 * refined) / 10, std::round(10 * plain) / 10);
    return with_layers(std::move(asked), FitGoal::kOnlyGptq);
  }

 private:
  Plan plan_with(Refinement refinement, const Settings& settings) const {
    Constraints constraints = constraints_;
    constraints.refinement = std::make_shared<const Refinement>(std::move(refinement));
    return make_plan(model_, settings, statistics_, constraints);
  }

  void start_trial() {
    int64_t values = 1;
    const Subgraph& entry = model_.model().subgraphs[split_.checking.subgraph(0)];
    for (const TensorId output : entry.outputs) values += entry.tensors[output].elements();
    if (values <= kMostScores) chance_ = kChanceInScores;
    PersistentObserver observer;
    trial_.emplace(model_.model(), split_.checking.spread(kMostJudgedValues / values + 1),
                   statistics_ != nullptr ? *statistics_ : Statistics(), observer, progress_);
  }

  /// Of all outputs' relative noise together, which the worst one dominates.
  double snr_with(const Refinement& refinement, const Settings& settings) const {
    const Fidelity fidelity =
        trial_->fidelity_of(apply_plan(model_, plan_with(refinement, settings), progress_));
    double noise = 0;
    for (size_t i = 0; i < fidelity.size(); i += 2) noise += std::pow(10, -fidelity[i] / 10);
    return -10 * std::log10(noise);
  }

  /// Adds what may lose something: channel factors and clipping.
  Refinement bolder(const Refinement& cautious) const {
    Refinement result =
        equalise(model_, plan_with(cautious, settings_), *statistics_, split_.fitting, progress_);
    result.columns = cautious.columns;
    const Plan observed = plan_with(result, settings_);
    const Model& model = refined_model(model_, &result).model();
    result.ranges = trimmed_ranges(model, observed);
    Refinement clipped = result;
    clipped.ranges = logit_ranges(model, observed, split_.fitting, progress_);
    clipped.ranges.merge(clipped_ranges(
        model, observed, result.equalised ? *result.equalised_statistics : *statistics_));

    // The noise of narrow weights that are not fitted yet would drown what clipping does.
    Settings finer = settings_;
    for (Rule& rule : finer.recipe.rules) {
      if (rule.scheme.mode() == Mode::kStatic && rule.scheme.weights) rule.scheme.weights->bits = 8;
    }
    return snr_with(clipped, finer) > snr_with(result, finer) - chance_ ? clipped : result;
  }

  Refinement with_layers(Refinement refinement, FitGoal goal) const {
    refinement.layers =
        fit_layers(model_, plan_with(refinement, settings_), split_, goal, progress_);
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
  double chance_ = kChance;
  SampleSplit split_;
  std::optional<OutputTrial> trial_;
};

}  // namespace

std::shared_ptr<const Refinement> refine(const PreparedModel& model, const Settings& settings,
                                         const Statistics* statistics, const Samples& samples,
                                         Constraints constraints, Progress& progress,
                                         RefineFor purpose) {
  const auto learns_from_samples = [](const Rule& rule) {
    return rule.scheme.algorithm == Algorithm::kGptq || rule.scheme.algorithm == Algorithm::kOscar;
  };
  if (!settings.refine && std::ranges::none_of(settings.recipe.rules, learns_from_samples))
    return nullptr;
  Refinement result =
      Refiner(model, settings, statistics, std::move(constraints), purpose, progress).run(samples);
  const bool idle = !result.equalised && result.ranges.empty() && result.columns.empty() &&
                    result.layers.empty() && result.remarks.empty();
  return idle ? nullptr : std::make_shared<const Refinement>(std::move(result));
}

}  // namespace ql
