#include "core/refine/output_trial.h"

#include <cmath>
#include <map>
#include <numeric>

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

double sum_of_squares(std::span<const float> values) {
  // Unlike a plain loop this may add in any order, so one addition need not wait for another.
  return std::transform_reduce(values.begin(), values.end(), 0.0, std::plus(),
                               [](double value) { return value * value; });
}

void Energy::add(float expected, float actual) {
  if (!std::isfinite(expected)) return;
  const double error =
      std::isfinite(actual) ? double{actual} - expected : std::abs(double{expected}) + 1;
  signal += double{expected} * expected;
  noise += error * error;
}

void Energy::add(const Value& expected, const Value& actual) {
  if (expected && actual && expected.type() == DataType::FLOAT32 &&
      actual.type() == DataType::FLOAT32 && expected.size() == actual.size()) {
    const std::span<const float> wanted = expected.as<float>();
    const double errors =
        std::transform_reduce(wanted.begin(), wanted.end(), actual.as<float>().begin(), 0.0,
                              std::plus(), [](double a, double b) { return (a - b) * (a - b); });
    // That is finite just if all values are.
    if (std::isfinite(errors)) {
      signal += sum_of_squares(wanted);
      noise += errors;
      return;
    }
  }
  for_each_pair(expected, actual, [&](size_t, float wanted, float got) { add(wanted, got); });
}

double Energy::decibels() const {
  // What was always zero has no measure of its own for noise.
  if (noise == 0 || signal == 0) return 200;
  return std::clamp(10 * std::log10(signal / noise), -200.0, 200.0);
}

double total(const SampleNoise& noise) { return std::accumulate(noise.begin(), noise.end(), 0.0); }

OutputTrial::OutputTrial(const Model& model, Samples samples, const Statistics& statistics,
                         RoleView roles, const Progress& progress)
    : samples_(std::move(samples)), roles_(std::move(roles)), progress_(progress) {
  for (const auto& [op, why] : statistics.contents().obstacles) obstacles_.insert(op);
  expected_ = run(model);
}

OutputTrial::Outputs OutputTrial::run(const Model& whole) const {
  const std::optional<Model> opened_up =
      obstacles_.empty() ? std::nullopt
                         : std::optional(with_operands_as_outputs(whole, obstacles_, samples_));
  const Model& model = opened_up ? *opened_up : whole;
  const Program program(model);
  Outputs outputs(samples_.size());
  for_each_sequence(samples_, [&](Samples::Sequence sequence) {
    SampleRunner runner(program, progress_);
    PersistentObserver observer;
    for (int64_t i = sequence.first; i < sequence.last; ++i) {
      outputs[i] =
          real_outputs(model.subgraphs[samples_.subgraph(i)], runner.run(samples_, i, &observer));
    }
    return InOrder();
  });
  return outputs;
}

OutputTrial::Outputs OutputTrial::outputs_of(const Model& candidate) const {
  try {
    return run(candidate);
  } catch (const Error&) {
    return Outputs(expected_.size());
  }
}

template <class Visit>
void OutputTrial::for_each_output(const Outputs& actual, Visit visit) const {
  for (int64_t i = 0; i < samples_.size(); ++i) {
    const SubgraphId id = samples_.subgraph(i);
    for (size_t port = 0; port < expected_[i].size(); ++port) {
      if (!roles_.counts(id, port)) continue;
      visit(i, std::pair(id, port), roles_(id, port, expected_[i], expected_[i][port]),
            port < actual[i].size() ? roles_(id, port, expected_[i], actual[i][port]) : Value());
    }
  }
}

Fidelity OutputTrial::fidelity_of(const Model& candidate) const {
  std::map<std::pair<SubgraphId, size_t>, std::vector<Energy>> outputs;
  for_each_output(
      outputs_of(candidate), [&](int64_t, auto port, const Value& expected, const Value& actual) {
        // A role has already said which values matter.
        const bool pooled = roles_.role(port.first, port.second).kind != RoleKind::kRaw;
        std::vector<Energy>& elements = outputs[port];
        elements.resize(std::max<size_t>(elements.size(), pooled ? 1 : expected.size()));
        for_each_pair(expected, actual, [&](size_t at, float wanted, float got) {
          elements[pooled ? 0 : at].add(wanted, got);
        });
      });
  Fidelity fidelity;
  for (const auto& [port, elements] : outputs) add_figures(elements, fidelity);
  return fidelity;
}

SampleNoise OutputTrial::noise_of(const Outputs& actual) const {
  std::map<std::pair<SubgraphId, size_t>, std::vector<Energy>> outputs;
  for_each_output(actual, [&](int64_t sample, auto port, const Value& expected, const Value& got) {
    outputs[port].resize(samples_.size());
    outputs[port][sample].add(expected, got);
  });
  SampleNoise noise(samples_.size());
  for (const auto& [port, energies] : outputs) {
    double signal = 0;
    for (const Energy& energy : energies) signal += energy.signal;
    for (size_t i = 0; i < noise.size() && signal > 0; ++i) noise[i] += energies[i].noise / signal;
  }
  return noise;
}

}  // namespace ql
