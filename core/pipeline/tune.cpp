#include "core/pipeline/tune.h"

#include "core/analysis/comparison.h"
#include "core/refine/sample_split.h"

namespace ql {
namespace {

/// Of the points within a size limit, so many of the most promising are run.
constexpr int kFinalists = 3;

class Tuner {
 public:
  Tuner(const QuantizeRequest& request, const TuneGoal& goal, Progress& progress)
      : request_(request), goal_(goal), progress_(progress) {
    // In the recipe, the limit also binds the guards, now and when the recipe is used again.
    int64_t& limit = request_.settings.recipe.max_ram;
    limit = goal_.most_ram = goal.most_ram > 0 ? goal.most_ram : limit;
  }

  Tuned run() {
    prune_first();
    const Model& model = request_.model->model();
    if (goal_.most_top1_drop && !(request_.samples && request_.samples->has_labels()))
      fail("a limit on the drop in top-1 needs a label for every sample");
    tuned_.table = tabulate_sensitivity(request_, progress_);
    if (tuned_.table.rows.empty())
      fail("the recipe quantizes no op that the samples run, so there is nothing to tune");
    request_.statistics = tuned_.table.statistics;
    split_ = split_samples(model, *request_.samples);
    tuned_.front = size_error_front(request_, tuned_.table, goal_.most_ram, goal_.most_bytes,
                                    progress_, goal_.exporting);
    if (tuned_.front.empty()) {
      const Plan plan = make_plan(*request_.model, request_.settings, request_.statistics.get());
      fail("no choice of precisions can be exported with these settings. {}",
           plan.refusals.empty() ? "" : plan.refusals.front().text(model));
    }
    goal_.most_bytes > 0 ? try_largest_that_fit() : bisect();
    tuned_.shortfall = shortfall();
    return std::move(tuned_);
  }

 private:
  /// It costs no accuracy, so it comes before any choice of precisions.
  void prune_first() {
    if (goal_.prune && request_.samples && !request_.settings.recipe.prune_channels) {
      Rewritten pruned = prune_channels(request_.model->model());
      if (std::ranges::any_of(pruned.notes, &PassNote::changed)) {
        request_.model = std::make_shared<const PreparedModel>(std::move(pruned.model));
        request_.settings.recipe.prune_channels = true;
        tuned_.pruning = std::move(pruned.notes);
      }
    }
    tuned_.model = request_.model;
  }

  void try_largest_that_fit() {
    const auto beyond =
        std::ranges::upper_bound(tuned_.front, goal_.most_bytes, {}, &TunePoint::bytes);
    int fitting = 0;
    for (int64_t i = std::max<int64_t>(beyond - tuned_.front.begin(), 1) - 1;
         i >= 0 && fitting < kFinalists; --i)
      fitting += attempt(i).bytes <= goal_.most_bytes;
  }

  void bisect() {
    for (size_t low = 0, high = tuned_.front.size(); low < high;) {
      const size_t middle = (low + high) / 2;
      if (good_enough(attempt(middle))) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
  }

  bool good_enough(const TuneTrial& trial) const {
    return trial.snr_db >= goal_.least_snr_db.value_or(-HUGE_VAL) &&
           trial.top1_drop.value_or(0) <= goal_.most_top1_drop.value_or(HUGE_VAL);
  }

  int64_t excess_ram(const TuneTrial& trial) const {
    return goal_.most_ram > 0 ? std::max<int64_t>(trial.ram_bytes - goal_.most_ram, 0) : 0;
  }

  /// Lower is better.
  std::pair<double, double> rank(const TuneTrial& trial) const {
    if (excess_ram(trial) > 0) return {HUGE_VAL, excess_ram(trial)};
    const auto bytes = static_cast<double>(trial.bytes);
    if (goal_.most_bytes > 0)
      return {std::max(trial.bytes - goal_.most_bytes, int64_t{0}), -trial.snr_db};
    return good_enough(trial) ? std::pair(0.0, bytes) : std::pair(1.0, -trial.snr_db);
  }

  TuneTrial attempt(size_t point) {
    QuantizeRequest request = request_;
    request.settings.recipe = tuned_.front[point].recipe;
    Quantized result = quantize(request, progress_);
    const auto compared = [&](const Samples& samples) {
      return compare(request.model->model(), result.model, samples, progress_,
                     CompareScope::kOutputs, request.settings.recipe.roles);
    };
    // Top-1 moves a sample at a time, so it takes them all.
    const Comparison all =
        compared(goal_.most_top1_drop ? *request.samples
                                      : request.samples->spread(2 * split_.fitting.size()));
    TuneTrial trial = {
        point, exported_size(result.model, goal_.exporting),
        std::min(all.worst_output_snr_db(), compared(split_.checking).worst_output_snr_db())};
    if (all.top1) trial.top1_drop = 100 * (*all.reference_top1 - *all.top1);
    if (goal_.most_top1_drop && !all.top1)
      fail("top-1 needs a first output that is one row of scores");
    trial.ram_bytes = result.memory.bytes();
    if (excess_ram(trial) == 0 && !export_obstacles(*request.model, result).empty())
      trial.snr_db = -HUGE_VAL;
    if (tuned_.trials.empty() || rank(trial) < rank(tuned_.chosen)) {
      tuned_.chosen = trial;
      tuned_.result = std::move(result);
    }
    return tuned_.trials.emplace_back(trial);
  }

  std::string shortfall() const {
    const TuneTrial& chosen = tuned_.chosen;
    const int64_t ram = chosen.ram_bytes;
    const std::string nearest =
        fmt::format("the nearest has {} bytes, {} bytes of activations and {:.1f} dB", chosen.bytes,
                    ram, chosen.snr_db);
    if (goal_.most_ram > 0 && ram > goal_.most_ram)
      return fmt::format("no model keeps its activations within {} bytes; {}", goal_.most_ram,
                         nearest);
    if (goal_.most_bytes > 0 && chosen.bytes > goal_.most_bytes)
      return fmt::format("no model fits into {} bytes; {}", goal_.most_bytes, nearest);
    if (chosen.snr_db < goal_.least_snr_db.value_or(-HUGE_VAL))
      return fmt::format("no model reaches {} dB; {}", *goal_.least_snr_db, nearest);
    if (good_enough(chosen)) return {};
    return fmt::format("no model keeps top-1 within {} points; {}, and loses {:.2f}",
                       *goal_.most_top1_drop, nearest, *chosen.top1_drop);
  }

  QuantizeRequest request_;
  TuneGoal goal_;
  Progress& progress_;
  SampleSplit split_;
  Tuned tuned_;
};

}  // namespace

Tuned tune(const QuantizeRequest& request, const TuneGoal& goal, Progress& progress) {
  return about_file(request.model->model().path(),
                    [&] { return Tuner(request, goal, progress).run(); });
}

}  // namespace ql
