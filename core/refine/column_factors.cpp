#include "core/refine/column_factors.h"

#include <cmath>

#include "core/algorithms/oscar.h"
#include "core/data/sample_runner.h"
#include "core/refine/output_trial.h"
#include "core/support/parallel.h"

namespace ql {
namespace {

/// The weights' source, and how many of their columns share a scale.
using ColumnKey = std::pair<TensorRef, int64_t>;

struct ColumnSquares {
  std::vector<double> sums;
  double rows = 0;
};

struct ColumnObserver : PersistentObserver {
  ColumnObserver(const Model& model, const std::map<OpRef, ColumnKey>& keys)
      : model(model), keys(keys) {}

  void op(OpRef ref, std::span<const Value> operands, std::span<const Value>) override {
    const auto key = keys.find(ref);
    if (key == keys.end() || !operands[0] || operands[0].type() != DataType::FLOAT32) return;
    const int64_t depth = model.tensor(key->second.first).shape.back();
    ColumnSquares& own = squares[key->second];
    own.sums.resize(depth);
    const std::span<const float> values = operands[0].as<float>();
    for (int64_t first = 0; first + depth <= std::ssize(values); first += depth, ++own.rows) {
      for (int64_t i = 0; i < depth; ++i)
        own.sums[i] += double{values[first + i]} * values[first + i];
    }
  }

  const Model& model;
  const std::map<OpRef, ColumnKey>& keys;
  std::map<ColumnKey, ColumnSquares> squares;
};

std::map<OpRef, ColumnKey> oscar_ops(const PreparedModel& model, const Plan& plan) {
  std::map<OpRef, ColumnKey> keys;
  for (const SubgraphId subgraph : plan.subgraphs.ids()) {
    for (const TensorId id : plan.subgraphs[subgraph].tensors.ids()) {
      for (const Demand& demand : plan.tensor({subgraph, id}).demands) {
        const WeightForm* form = demand.stored.weight();
        if (form == nullptr || form->algorithm != Algorithm::kOscar) continue;
        const int64_t depth = model.model().tensor({subgraph, id}).shape.back();
        keys[{subgraph, demand.consumer.op}] = {model.source({subgraph, id}),
                                                form->block_size > 0 ? form->block_size : depth};
      }
    }
  }
  return keys;
}

Refinement::Columns columns_from(const PreparedModel& model, ColumnKey key,
                                 const ColumnSquares& squares) {
  Refinement::Columns columns;
  for (const double sum : squares.sums) {
    columns.energies.push_back(static_cast<float>(sum / squares.rows));
    if (!std::isfinite(columns.energies.back())) return {};
  }
  columns.factors = oscar_factors(model.values(key.first), columns.energies, key.second);
  for (size_t i = 0; i < columns.factors.size(); ++i)
    columns.energies[i] *= columns.factors[i] * columns.factors[i];
  return columns;
}

}  // namespace

std::map<OpRef, Refinement::Columns> choose_column_factors(const PreparedModel& model,
                                                           const Plan& plan, const Samples& samples,
                                                           Progress& progress) {
  const std::map<OpRef, ColumnKey> keys = oscar_ops(model, plan);
  if (keys.empty()) return {};
  progress.begin("Measuring inputs", samples.size());
  const Program program(model.model());
  std::map<ColumnKey, ColumnSquares> totals;
  for_each_sequence(samples, [&](Samples::Sequence sequence) -> InOrder {
    SampleRunner runner(program, progress);
    ColumnObserver observer(model.model(), keys);
    for (int64_t i = sequence.first; i < sequence.last; ++i, progress.advance())
      runner.run(samples, i, &observer);
    return [&totals, found = std::move(observer.squares)] {
      for (const auto& [key, squares] : found) {
        ColumnSquares& total = totals[key];
        total.sums.resize(squares.sums.size());
        std::ranges::transform(total.sums, squares.sums, total.sums.begin(), std::plus());
        total.rows += squares.rows;
      }
    };
  });

  std::vector<std::pair<ColumnKey, Refinement::Columns>> chosen;
  chosen.reserve(totals.size());
  for (const auto& [key, squares] : totals) chosen.push_back({key, {}});
  parallel_for(std::ssize(chosen), 1, [&](int64_t i, int64_t) {
    progress.check();
    chosen[i].second = columns_from(model, chosen[i].first, totals.at(chosen[i].first));
  });
  const std::map by_key(chosen.begin(), chosen.end());
  std::map<OpRef, Refinement::Columns> result;
  for (const auto& [op, key] : keys) {
    if (by_key.contains(key)) result[op] = by_key.at(key);
  }
  return result;
}

}  // namespace ql
