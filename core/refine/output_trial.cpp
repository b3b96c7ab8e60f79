#include "core/refine/output_trial.h"

#include <cmath>
#include <map>

#include "core/data/sample_runner.h"

namespace ql {
namespace {

std::vector<float> as_floats(const Value& value) {
  if (!value || value.type() == DataType::COMPLEX64) return {};
  if (value.type() == DataType::FLOAT32)
    return {value.as<float>().begin(), value.as<float>().end()};
  const std::vector<int64_t> integers = value.integers();
  return {integers.begin(), integers.end()};
}

/// Calls `visit(position, expected, actual)` on each pair of elements.
template <class Visit>
void for_each_pair(const Value& expected, const Value& actual, Visit visit) {
  const std::vector<float> wanted = as_floats(expected);
  std::vector<float> got = as_floats(actual);
  if (got.size() != wanted.size()) got.assign(wanted.size(), NAN);
  for (size_t i = 0; i < wanted.size(); ++i) visit(i, wanted[i], got[i]);
}

/// `ops` are those of the opened model.
Model with_operands_as_outputs(Model model, const std::set<OpRef>& ops, const Samples& samples) {
  std::set<SubgraphId> entered;
  for (int64_t i = 0; i < samples.size(); ++i) entered.insert(samples.subgraph(i));
  for (const SubgraphId id : entered) {
    Subgraph& graph = model.subgraphs[id];
    for (const Op& op : graph.ops) {
      if (!ops.contains({id, op.origin})) continue;
      std::ranges::copy_if(op.inputs, std::back_inserter(graph.outputs), &TensorId::valid);
    }
  }
  return model;
}

void add_figures(const std::vector<Energy>& elements, Fidelity& fidelity) {
  Energy pooled;
  Energy even;
  for (const Energy& element : elements) {
    pooled = {pooled.signal + element.signal, pooled.noise + element.noise};
    if (element.signal > 0)
      even = {even.signal + 1, even.noise + std::min(element.noise / element.signal, 1.0)};
  }
  fidelity.insert(fidelity.end(), {pooled.decibels(), even.decibels()});
}

}  // namespace

void Energy::add(float expected, float actual) {
  if (!std::isfinite(expected)) return;
  const double error =
      std::isfinite(actual) ? double{actual} - expected : std::abs(double{expected}) + 1;
  signal += double{expected} * expected;
  noise += error * error;
}

void Energy::add(const Value& expected, const Value& actual) {
  for_each_pair(expected, actual, [&](size_t, float wanted, float got) { add(wanted, got); });
}

double Energy::decibels() const {
  // What was always zero has no measure of its own for noise.
  if (noise == 0 || signal == 0) return 200;
  return std::clamp(10 * std::log10(signal / noise), -200.0, 200.0);
}

OutputTrial::OutputTrial(const Model& model, Samples samples, const Statistics& statistics,
                         PersistentObserver& observer, const Progress& progress)
    : samples_(std::move(samples)), progress_(progress) {
  for (const auto& [op, why] : statistics.contents().obstacles) obstacles_.insert(op);
  expected_ = outputs_of(model, observer);
}

OutputTrial::Outputs OutputTrial::outputs_of(const Model& whole, Observer& observer) const {
  const std::optional<Model> opened_up =
      obstacles_.empty() ? std::nullopt
                         : std::optional(with_operands_as_outputs(whole, obstacles_, samples_));
  const Model& model = opened_up ? *opened_up : whole;
  const Program program(model);
  Outputs outputs(samples_.size());
  for (const Samples::Sequence sequence : samples_.sequences()) {
    SampleRunner runner(program, progress_);
    for (int64_t i = sequence.first; i < sequence.last; ++i) {
      outputs[i] =
          real_outputs(model.subgraphs[samples_.subgraph(i)], runner.run(samples_, i, &observer));
    }
  }
  return outputs;
}

Fidelity OutputTrial::fidelity_of(const Model& candidate) const {
  Outputs actual;
  try {
    PersistentObserver observer;
    actual = outputs_of(candidate, observer);
  } catch (const Error&) {
    // The float model ran, so quantization broke this one, as by a division by zero.
    actual.resize(expected_.size());
  }
  std::map<std::pair<SubgraphId, size_t>, std::vector<Energy>> outputs;
  for (int64_t i = 0; i < samples_.size(); ++i) {
    actual[i].resize(expected_[i].size());
    for (size_t port = 0; port < expected_[i].size(); ++port) {
      std::vector<Energy>& elements = outputs[{samples_.subgraph(i), port}];
      elements.resize(std::max<size_t>(elements.size(), expected_[i][port].size()));
      for_each_pair(expected_[i][port], actual[i][port],
                    [&](size_t at, float wanted, float got) { elements[at].add(wanted, got); });
    }
  }
  Fidelity fidelity;
  for (const auto& [port, elements] : outputs) add_figures(elements, fidelity);
  return fidelity;
}

}  // namespace ql
