// One tensor at a time is rounded and cut to ever narrower ranges in a model that is otherwise
// float. The outputs first gain from the finer steps, and then lose by the cut.

#include <cmath>

#include "core/plan/plan.h"
#include "core/refine/batch_run.h"
#include "core/refine/limits.h"
#include "core/refine/output_trial.h"
#include "core/refine/range_search.h"

namespace ql {
namespace {

/// Each range tried is this share of the one before.
constexpr float kNarrowing = 0.6F;
/// A narrower range must leave less than this share of the noise, as other samples have other
/// tails.
constexpr double kWorthwhileShare = 0.8;
/// How far extremes must lie beyond nine in ten values for a search to be worth its time.
constexpr float kLeastTail = 3;
constexpr float kLeastStateTail = 8;
constexpr float kExtremeTail = 16;
/// The most noise that a limit on an extreme tail may leave, as a share.
constexpr double kExtremeShare = 0.1;

/// Multiply-adds for all searches, which decide how many samples and tensors are tried.
constexpr double kSearchWork = 4e11;
constexpr int64_t kFewestSearchSamples = 8;
constexpr int64_t kMostSearchSamples = 2048;
constexpr double kRunsPerTensor = 2;

/// The magnitude that nine in ten of the values other than zero stay below.
float bulk_of(const TensorStatistics& seen) {
  std::vector<Histogram::Bin> bins = seen.histogram.bins();
  std::erase_if(bins, [](const Histogram::Bin& bin) { return bin.low == bin.high; });
  std::ranges::sort(bins, {}, [](const Histogram::Bin& bin) { return std::abs(bin.low); });
  double left = 0;
  for (const Histogram::Bin& bin : bins) left += 0.9 * static_cast<double>(bin.count);
  for (const Histogram::Bin& bin : bins) {
    left -= static_cast<double>(bin.count);
    if (left <= 0) return std::abs(bin.low);
  }
  return HUGE_VALF;
}

/// A float tensor, such as an input, counts if all its readers round it by its own range.
bool is_free_to_limit(const TensorPlan& tensor, const TensorStatistics& seen) {
  const auto rounds = [](const Demand& each) {
    return each.form.type == DataType::INT8 && each.reason.cause == Cause::kMeasured;
  };
  return has_own_range(tensor) ||
         (tensor.produced.affine() == nullptr && tensor.range == Range{seen.min, seen.max} &&
          !tensor.demands.empty() && std::ranges::all_of(tensor.demands, rounds));
}

struct LongTail {
  /// They share the limit.
  std::vector<TensorRef> tensors;
  Range range;
  /// How many times the bulk of its values the range is.
  float tail = 0;
  int32_t steps = 255;
};

class LimitSearch {
 public:
  LimitSearch(const LimitTask& task, int64_t candidates)
      : task_(task),
        trial_(task.model),
        work_(run_cost(Program(task.model), task.samples.subgraph(0)).work * kRunsPerTensor),
        samples_(task.samples.spread(std::clamp(
            static_cast<int64_t>(kSearchWork / (work_ * static_cast<double>(candidates) + 1)),
            kFewestSearchSamples, kMostSearchSamples))),
        outputs_(task.model, samples_, task.statistics, task.roles, task.progress) {
    const bool independent = std::ranges::all_of(samples_.pieces(), [&](const auto& piece) {
      return !piece.source->is_sequence && piece.source->subgraph == samples_.subgraph(0);
    });
    if (independent && task.statistics.contents().obstacles.empty()) {
      batch_.emplace(trial_, samples_.subgraph(0),
                     inputs_for(task.model, samples_.subgraph(0), samples_, task.progress));
    }
  }

  /// How many tensors a model too large for all of them can still have tried.
  size_t affordable() const {
    return static_cast<size_t>(4 * kSearchWork /
                               (work_ * static_cast<double>(samples_.size()) + 1));
  }

  /// Candidates come in the order of the ops that write them. With `thorough`, a rise in the noise
  /// does not end the search: where a range ruins the outputs, the noise says little.
  std::optional<ChosenLimit> run(const LongTail& candidate, OpId writer, bool thorough,
                                 double most_share = 1) {
    const double widest = noise_with(candidate, candidate.range, writer);
    Range best = candidate.range;
    double least = widest;
    const float deepest = candidate.range.magnitude() / candidate.tail / 8;
    for (float end = kNarrowing * candidate.range.magnitude(); end > deepest; end *= kNarrowing) {
      const Range tried = candidate.range.within({-end, end});
      const double noise = noise_with(candidate, tried, writer);
      if (noise < kWorthwhileShare * least) {
        best = tried;
        least = noise;
      } else if (!thorough && noise > 1.2 * least) {
        break;
      }
    }
    if (best == candidate.range || least > most_share * widest || !(best.width() > 0))
      return std::nullopt;
    return ChosenLimit{best,
                       {Cause::kMeasured,
                        "Refinement limits {} to [{}, {}] of [{}, {}]: its rounding then costs the "
                        "outputs {} dB less.",
                        candidate.tensors.front(), best.min, best.max, candidate.range.min,
                        candidate.range.max, std::round(100 * std::log10(widest / least)) / 10}};
  }

 private:
  double noise_with(const LongTail& candidate, Range range, OpId writer) {
    const bool resumes = batch_ && writer.valid();
    if (resumes) batch_->run_until(writer, task_.progress);
    for (const TensorRef ref : candidate.tensors)
      trial_.subgraphs[ref.subgraph].limits[ref.tensor] = {{range}, candidate.steps};
    const double noise = total(outputs_.noise_of(resumes ? BatchRun(*batch_).finish(task_.progress)
                                                         : outputs_.outputs_of(trial_)));
    for (const TensorRef ref : candidate.tensors)
      trial_.subgraphs[ref.subgraph].limits = task_.model.subgraphs[ref.subgraph].limits;
    return noise;
  }

  const LimitTask& task_;
  Model trial_;
  double work_;
  Samples samples_;

  OutputTrial outputs_;
  /// Waits before the op that is being tried, where samples share no state.
  std::optional<BatchRun> batch_;
};

}  // namespace

ChosenLimits limit_state(const LimitTask& task) {
  std::set<std::pair<TensorRef, TensorRef>> fed;
  for (const Samples::Piece& piece : task.samples.pieces()) {
    const SubgraphId id = piece.source->subgraph;
    const Subgraph& graph = task.model.subgraphs[id];
    for (const auto [output, input] : piece.source->feeds)
      fed.insert({{id, graph.outputs[output]}, {id, graph.inputs[input]}});
  }
  ChosenLimits limits;
  std::vector<LongTail> candidates;
  for (const auto& [output, input] : fed) {
    const TensorStatistics* seen = task.statistics.find(output);
    const TensorPlan& planned = task.plan.tensor(output);
    if (seen == nullptr || !planned.range || planned.produced.affine() == nullptr) continue;
    if (planned.range->min > seen->min || planned.range->max < seen->max) {
      limits[output] = limits[input] = {*planned.range};
    } else if (const float tail = planned.range->magnitude() / bulk_of(*seen);
               tail > kLeastStateTail) {
      candidates.push_back(
          {{output, input}, *planned.range, tail, (1 << type_bits(planned.produced.type)) - 1});
    }
  }
  if (candidates.empty()) return limits;
  task.progress.begin("Choosing the state's range", std::ssize(candidates));
  LimitSearch search(task, 8 * std::ssize(candidates));
  for (const LongTail& candidate : candidates) {
    if (std::optional<ChosenLimit> limit = search.run(candidate, {}, true)) {
      limit->reason.cause = Cause::kRole;
      for (const TensorRef ref : candidate.tensors) limits[ref] = *limit;
    }
    task.progress.advance();
  }
  return limits;
}

ChosenLimits limit_activations(const LimitTask& task, Tails tails) {
  const bool extreme = tails == Tails::kExtreme;
  const SubgraphId id = task.samples.subgraph(0);
  const Subgraph& graph = task.model.subgraphs[id];
  std::vector<std::pair<OpId, LongTail>> candidates;
  const auto consider = [&](OpId writer, TensorId tensor) {
    const TensorRef ref = {id, tensor};
    const TensorStatistics* seen = task.statistics.find(ref);
    if (seen == nullptr || !is_free_to_limit(task.plan.tensor(ref), *seen) ||
        std::ranges::count(graph.outputs, tensor) > 0) {
      return;
    }
    const Range range = *task.plan.tensor(ref).range;
    if (const float tail = range.magnitude() / bulk_of(*seen);
        tail > (extreme ? kExtremeTail : kLeastTail))
      candidates.push_back({writer, {{ref}, range, tail}});
  };
  for (const TensorId input : graph.inputs) consider({}, input);
  for (const OpId op : graph.ops.ids()) {
    for (const TensorId output : graph.ops[op].outputs) consider(op, output);
  }
  if (candidates.empty()) return {};

  LimitSearch search(task, std::ssize(candidates));
  std::ranges::stable_sort(candidates, {}, [](const auto& each) { return -each.second.tail; });
  candidates.resize(std::min(candidates.size(), search.affordable()));
  std::ranges::stable_sort(candidates, {}, &std::pair<OpId, LongTail>::first);
  task.progress.begin("Choosing ranges by the outputs", std::ssize(candidates));
  ChosenLimits limits;
  for (const auto& [writer, candidate] : candidates) {
    if (std::optional<ChosenLimit> limit =
            search.run(candidate, writer, extreme, extreme ? kExtremeShare : 1))
      limits[candidate.tensors.front()] = *std::move(limit);
    task.progress.advance();
  }
  return limits;
}

}  // namespace ql
