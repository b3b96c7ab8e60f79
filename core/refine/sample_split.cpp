#include "core/refine/sample_split.h"

#include <set>

#include "core/data/sample_runner.h"
#include "core/refine/batch_run.h"
#include "core/refine/output_trial.h"
#include "core/runtime/conversion.h"

namespace ql {
namespace {

/// A run over all chosen samples takes about a second of one core, unless they would be too few.
constexpr double kRunWork = 3e10;
constexpr int64_t kFewestSamples = 32;
constexpr int64_t kMostSamples = 1024;
/// Neighbouring steps of a sequence are much alike.
constexpr int64_t kMostSteps = 8192;
constexpr int64_t kFewestSteps = 16;
/// For the tensors of each of the two models that run side by side.
constexpr int64_t kBatchBytes = int64_t{384} << 20;
/// One sample in so many is set aside.
constexpr int64_t kCheckingShare = 5;

struct InputObserver : PersistentObserver {
  InputObserver(const Subgraph& graph, SubgraphId id)
      : graph(graph), id(id), inputs(graph.inputs.size()) {}

  void tensor(TensorRef ref, const Value& value) override {
    for (size_t i = 0; i < inputs.size() && ref.subgraph == id; ++i) {
      if (graph.inputs[i] == ref.tensor && !inputs[i])
        inputs[i] = to_real(value, graph.tensors[ref.tensor]);
    }
  }

  const Subgraph& graph;
  SubgraphId id;
  std::vector<Value> inputs;
};

int64_t affordable_samples(const Model& model, const Samples& samples) {
  std::set<SubgraphId> entries;
  for (const Samples::Piece& piece : samples.pieces()) entries.insert(piece.source->subgraph);
  const Program program(model);
  int64_t count = samples.source(0).is_sequence ? kMostSteps : kMostSamples;
  for (const SubgraphId entry : entries) {
    const RunCost cost = run_cost(program, entry);
    count =
        std::min({count, std::max(kFewestSamples, static_cast<int64_t>(kRunWork / (cost.work + 1))),
                  std::max<int64_t>(kBatchBytes / (cost.peak_bytes + 1), 1)});
  }
  return count;
}

}  // namespace

SampleSplit split_samples(const Model& model, const Samples& samples) {
  std::map<SubgraphId, std::vector<Samples::Sequence>> by_entry;
  for (const Samples::Sequence each : samples.sequences())
    by_entry[samples.subgraph(each.first)].push_back(each);
  std::vector<int64_t> fitting;
  std::vector<int64_t> checking;
  const int64_t affordable = affordable_samples(model, samples);
  for (const auto& [entry, all] : by_entry) {
    // Whole sequences are set aside, since a step says much about the next. A lone one is cut.
    const bool in_runs = samples.source(all.front().first).is_sequence;
    const int64_t count =
        std::clamp<int64_t>(affordable / (in_runs ? kFewestSteps : 1), 1, std::ssize(all));
    for (int64_t i = 0; i < count; ++i) {
      const auto [first, last] = all[i * std::ssize(all) / count];
      const int64_t steps = std::min(last - first, affordable / count);
      const bool aside = i % kCheckingShare == kCheckingShare - 1 ||
                         (in_runs && count < kCheckingShare && i > 0 && i == count - 1);
      const int64_t fitted = aside ? 0 : count == 1 ? steps - steps / kCheckingShare : steps;
      for (int64_t step = 0; step < steps; ++step)
        (step < fitted ? fitting : checking).push_back(first + step);
    }
  }
  return {samples.subset(fitting), samples.subset(checking.empty() ? fitting : checking)};
}

std::vector<std::vector<Value>> inputs_for(const Model& model, SubgraphId subgraph,
                                           const Samples& samples, const Progress& progress) {
  const Program program(model);
  std::vector<std::vector<Value>> inputs;
  for (const Samples::Sequence sequence : samples.sequences()) {
    if (samples.subgraph(sequence.first) != subgraph) continue;
    SampleRunner runner(program, progress);
    for (int64_t i = sequence.first; i < sequence.last; ++i) {
      if (samples.source(i).feeds.empty()) {
        inputs.push_back(samples.inputs(i));
        continue;
      }
      InputObserver observer(model.subgraphs[subgraph], subgraph);
      runner.run(samples, i, &observer);
      inputs.push_back(std::move(observer.inputs));
    }
  }
  return inputs;
}

}  // namespace ql
