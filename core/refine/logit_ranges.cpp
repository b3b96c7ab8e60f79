// A softmax ignores logits far below a row's largest, and hardly notices when one that is far above
// the rest is cut. So its input's range is chosen by the error in its result.

#include <cmath>

#include "core/data/sample_runner.h"
#include "core/refine/output_trial.h"
#include "core/refine/range_search.h"

namespace ql {
namespace {

/// Of one tensor, over all samples.
constexpr int64_t kMostLogits = 1 << 16;
/// With fewer rows, the rare ones that a range would cut are likely to be missing.
constexpr int64_t kFewestLogitRows = 64;

struct Logits {
  int64_t width = 0;
  float beta = 1;
  std::vector<float> values;
};

struct LogitObserver : PersistentObserver {
  LogitObserver(const std::map<TensorRef, Logits>& wanted, int64_t share)
      : wanted(wanted), share(share) {}

  void tensor(TensorRef ref, const Value& value) override {
    const auto entry = wanted.find(ref);
    if (entry == wanted.end() || value.rank() == 0 || value.shape().back() != entry->second.width)
      return;
    const int64_t width = entry->second.width;
    const int64_t rows = value.size() / width;
    const int64_t taken = std::min(rows, share / width + 1);
    for (int64_t i = 0; i < taken; ++i) {
      const auto row = value.as<float>().subspan((2 * i + 1) * rows / (2 * taken) * width, width);
      found[ref].insert(found[ref].end(), row.begin(), row.end());
    }
  }

  const std::map<TensorRef, Logits>& wanted;
  int64_t share;
  std::map<TensorRef, std::vector<float>> found;
};

void softmax_within(std::span<const float> row, Range range, float beta, std::vector<float>& out) {
  const float top = std::clamp(std::ranges::max(row), range.min, range.max);
  float sum = 0;
  for (size_t i = 0; i < row.size(); ++i)
    sum += out[i] = std::exp(beta * (std::clamp(row[i], range.min, range.max) - top));
  for (float& share : out) share /= sum;
}

/// Clipping as it happens on these rows, and rounding as it is to be expected, which luck with a
/// few rows cannot sway.
double softmax_error(const Logits& logits, Range range) {
  std::vector<float> exact(logits.width);
  std::vector<float> clipped(logits.width);
  const double step = range.joined({}).width() / 255 * logits.beta;
  double error = 0;
  for (size_t first = 0; first < logits.values.size(); first += logits.width) {
    const auto row = std::span(logits.values).subspan(first, logits.width);
    softmax_within(row, {-HUGE_VALF, HUGE_VALF}, logits.beta, exact);
    softmax_within(row, range.joined({}), logits.beta, clipped);
    double squares = 0;
    double cubes = 0;
    for (int64_t i = 0; i < logits.width; ++i) {
      error += std::pow(double{exact[i]} - clipped[i], 2);
      squares += double{exact[i]} * exact[i];
      cubes += double{exact[i]} * exact[i] * exact[i];
    }
    // The sum of the squares of the softmax's Jacobian.
    error += step * step / 12 * (squares - 2 * cubes + squares * squares);
  }
  return error;
}

Range best_logit_range(const Logits& logits, Range observed) {
  constexpr int kSteps = 16;
  Range best = observed;
  double least = softmax_error(logits, best);
  for (float Range::*end : {&Range::min, &Range::max}) {
    for (int step = kSteps - 1; step >= 0; --step) {
      Range tried = best;
      tried.*end = observed.*end * static_cast<float>(step) / kSteps;
      const double error = softmax_error(logits, tried);
      if (!(error < least)) break;
      least = error;
      best = tried;
    }
  }
  // Other data has rows that these lack.
  constexpr float kMargin = 0.25F;
  return {std::lerp(best.min, observed.min, kMargin), std::lerp(best.max, observed.max, kMargin)};
}

std::map<TensorRef, Logits> softmax_inputs(const Model& model, const Plan& plan) {
  std::map<TensorRef, Logits> inputs;
  for (const SubgraphId subgraph : model.subgraphs.ids()) {
    for (const Op& op : model.subgraphs[subgraph].ops) {
      if (op.code != OpCode::SOFTMAX || !op.input(0).valid()) continue;
      const TensorRef ref = {subgraph, op.inputs[0]};
      const Shape& shape = model.tensor(ref).shape;
      if (has_own_range(plan.tensor(ref)) && plan.tensor(ref).demands.size() == 1 &&
          !shape.empty() && shape.back() > 0) {
        inputs[ref] = {shape.back(), op.options.real("beta")};
      }
    }
  }
  return inputs;
}

}  // namespace

NarrowedRanges logit_ranges(const Model& model, const Plan& plan, const Samples& samples,
                            Progress& progress) {
  std::map<TensorRef, Logits> inputs = softmax_inputs(model, plan);
  if (inputs.empty() || samples.empty()) return {};
  const std::map<TensorRef, Logits> wanted = inputs;
  const Program program(model);
  for_each_sequence(samples, [&](Samples::Sequence sequence) -> InOrder {
    SampleRunner runner(program, progress);
    LogitObserver observer(wanted, kMostLogits / samples.size());
    for (int64_t i = sequence.first; i < sequence.last; ++i) runner.run(samples, i, &observer);
    return [&inputs, found = std::move(observer.found)] {
      for (const auto& [ref, values] : found)
        std::ranges::copy(values, std::back_inserter(inputs[ref].values));
    };
  });

  NarrowedRanges result;
  for (const auto& [ref, logits] : inputs) {
    progress.check();
    if (std::ssize(logits.values) < kFewestLogitRows * logits.width) continue;
    const Range observed = *plan.tensor(ref).range;
    const Range best = best_logit_range(logits, observed);
    if (best == observed || best.min > best.max) continue;
    result[ref] = {best,
                   {Cause::kRedundant,
                    "Refinement narrows its range from [{}, {}], for less error after the softmax.",
                    observed.min, observed.max}};
  }
  return result;
}

}  // namespace ql
