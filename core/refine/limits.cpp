#include "core/refine/limits.h"

#include "core/calibration/calibrate.h"
#include "core/data/sample_runner.h"
#include "core/plan/plan.h"
#include "core/refine/output_trial.h"

namespace ql {
namespace {

/// Other samples have larger boxes.
constexpr float kBoxRoom = 1.5F;

/// State that doubles when the time does grows without bound; this much is near enough.
constexpr float kLeastGrowth = 1.5F;
constexpr int64_t kFewestGrowthSteps = 16;
constexpr int64_t kMostGrowthSteps = 1024;

void widen(std::map<TensorRef, Range>& ranges, TensorRef ref, Range range) {
  ranges[ref] = ranges[ref].joined(range);
}

}  // namespace

ChosenLimits limit_boxes(const LimitTask& task) {
  if (std::ranges::none_of(task.roles.roles(),
                           [](const auto& each) { return each.second.kind == RoleKind::kBoxes; })) {
    return {};
  }
  std::map<TensorRef, Range> ranges;
  const Program program(task.model);
  for_each_sequence(task.samples, [&](Samples::Sequence sequence) -> InOrder {
    const SubgraphId id = task.samples.subgraph(sequence.first);
    const Subgraph& graph = task.model.subgraphs[id];
    std::map<TensorRef, Range> found;
    SampleRunner runner(program, task.progress);
    PersistentObserver observer;
    for (int64_t i = sequence.first; i < sequence.last; ++i) {
      const std::vector<Value> outputs =
          real_outputs(graph, runner.run(task.samples, i, &observer));
      for (size_t port = 0; port < outputs.size(); ++port) {
        if (task.roles.role(id, port).kind != RoleKind::kBoxes) continue;
        const std::vector<float> weights = task.roles.weights(id, port, outputs);
        for (size_t at = 0; at < weights.size(); ++at) {
          const float value = outputs[port].as<float>()[at];
          if (weights[at] > 0) widen(found, {id, graph.outputs[port]}, {value, value});
        }
      }
    }
    return [&ranges, found = std::move(found)] {
      for (const auto& [ref, range] : found) widen(ranges, ref, range);
    };
  });
  ChosenLimits limits;
  for (const auto& [ref, range] : ranges) {
    const TensorStatistics* seen = task.statistics.find(ref);
    if (seen == nullptr || !(range.width() > 0)) continue;
    limits[ref] = {Range{kBoxRoom * range.min, kBoxRoom * range.max}.within({seen->min, seen->max}),
                   {Cause::kRole, "{} holds boxes, and those near a detection lie in [{}, {}].",
                    ref, range.min, range.max}};
  }
  return limits;
}

std::vector<Reason> report_growing_state(const LimitTask& task) {
  const auto length_of = [&](Samples::Sequence each) {
    return task.samples.source(each.first).feeds.empty() ? 0 : each.last - each.first;
  };
  const Samples::Sequence longest = std::ranges::max(task.samples.sequences(), {}, length_of);
  const int64_t steps = std::min(length_of(longest), kMostGrowthSteps);
  if (steps < kFewestGrowthSteps) return {};
  const SampleSource& source = task.samples.source(longest.first);
  const Subgraph& graph = task.model.subgraphs[source.subgraph];
  const Program program(task.model);
  SampleRunner runner(program, task.progress);
  PersistentObserver observer;
  // For each feed, the largest magnitude up to each step.
  std::vector<std::vector<float>> peaks(source.feeds.size(), {0.0F});
  for (int64_t i = 0; i < steps; ++i) {
    const std::vector<Value> outputs = runner.run(task.samples, longest.first + i, &observer);
    for (size_t f = 0; f < peaks.size(); ++f) {
      const Value& state = outputs[source.feeds[f].output];
      float peak = peaks[f].back();
      if (state && state.type() == DataType::FLOAT32) {
        for (const float value : state.as<float>()) peak = std::max(peak, std::abs(value));
      }
      peaks[f].push_back(peak);
    }
  }
  std::vector<Reason> reports;
  for (size_t f = 0; f < peaks.size(); ++f) {
    const std::vector<float>& peak = peaks[f];
    if (peak[steps] > kLeastGrowth * peak[steps / 2] &&
        peak[steps / 2] > kLeastGrowth * peak[steps / 4]) {
      reports.emplace_back(
          Cause::kMeasured,
          "The state {} grows with time: it reaches {} after {} steps and {} after "
          "{}. No range holds it on a long stream, so it will saturate.",
          TensorRef{source.subgraph, graph.outputs[source.feeds[f].output]}, peak[steps / 2],
          steps / 2, peak[steps], steps);
    }
  }
  return reports;
}

Refinement with_limits(Refinement refinement, const ChosenLimits& limits, const LimitTask& task) {
  if (limits.empty()) return refinement;
  Model model = task.model;
  bool reach_others = false;
  for (const auto& [ref, limit] : limits) {
    Subgraph& graph = model.subgraphs[ref.subgraph];
    for (Range& range :
         graph.limits.try_emplace(ref.tensor, Limit{{limit.range}}).first->second.ranges)
      range = range.within(limit.range);
    if (!limit.reason.empty()) refinement.limits[ref] = limit.reason;
    reach_others |= std::ranges::count(graph.outputs, ref.tensor) == 0;
  }
  Statistics::Contents contents = task.statistics.contents();
  if (reach_others) {
    const Statistics measured = calibrate(model, task.samples, task.progress);
    for (const auto& [ref, tensor] : measured.contents().tensors) contents.tensors[ref] = tensor;
    contents.samples = measured.contents().samples;
  }
  refinement.model = std::make_shared<const PreparedModel>(std::move(model));
  refinement.statistics = std::make_shared<const Statistics>(std::move(contents));
  return refinement;
}

}  // namespace ql
