#include "core/analysis/sensitivity.h"

#include <cmath>

#include "core/data/sample_runner.h"
#include "core/runtime/conversion.h"

namespace ql {
namespace {

/// Relative noise that stands for a result that is not finite, or cannot be computed.
constexpr double kRuinedOutput = 1e3;

/// What each op of one subgraph read in one run.
struct OperandRecorder : Observer {
  explicit OperandRecorder(SubgraphId subgraph) : subgraph(subgraph) {}

  void op(OpRef ref, std::span<const Value> read, std::span<const Value>) override {
    if (ref.subgraph == subgraph) operands[ref.op].assign(read.begin(), read.end());
  }

  SubgraphId subgraph;
  std::map<OpId, std::vector<Value>> operands;
};

/// An integer output counts by its values, and a missing `b` as zeros.
double squared_distance(const Value& a, const Value& b) {
  if (b && (a.size() != b.size() || a.type() != b.type())) return HUGE_VAL;
  const auto sum = [&](const auto& first, const auto& second) {
    double total = 0;
    for (size_t i = 0; i < first.size(); ++i) {
      const auto own = static_cast<double>(first[i]);
      const double difference = own - (b ? static_cast<double>(second[i]) : 0);
      if (std::isfinite(own)) total += difference * difference;
    }
    return total;
  };
  const Value& other = b ? b : a;
  if (a.type() == DataType::COMPLEX64) return 0;
  return a.type() == DataType::FLOAT32 ? sum(a.as<float>(), other.as<float>())
                                       : sum(a.integers(), other.integers());
}

/// Sums of squares by output: the signal under no op, and each op's noise under that op.
using OutputSquares = std::map<OpRef, std::vector<double>>;

void add_squares(std::vector<double>& total, const std::vector<double>& more) {
  total.resize(more.size());
  std::ranges::transform(total, more, total.begin(), std::plus());
}

class SensitivityRun {
 public:
  SensitivityRun(const Model& reference, const Model& quantized, const std::set<OpRef>& ops)
      : reference_(reference), quantized_(quantized) {
    for (const SubgraphId subgraph : quantized.subgraphs.ids()) {
      for (const OpId id : quantized.subgraphs[subgraph].ops.ids()) {
        const OpRef origin = {subgraph, quantized.op({subgraph, id}).origin};
        if (ops.contains(origin)) twins_[origin] = id;
      }
    }
  }

  OutputSquares run(const Samples& samples, Samples::Sequence sequence, Progress& progress) const {
    OutputSquares squares;
    SampleRunner runner(reference_, progress);
    for (int64_t i = sequence.first; i < sequence.last; ++i, progress.advance()) {
      OperandRecorder seen(samples.subgraph(i));
      const Subgraph& graph = reference_.model().subgraphs[seen.subgraph];
      const std::vector<Value> outputs = real_outputs(graph, runner.run(samples, i, &seen));
      std::vector<double> signal;
      signal.reserve(outputs.size());
      for (const Value& output : outputs) signal.push_back(squared_distance(output, {}));
      add_squares(squares[{seen.subgraph, OpId()}], signal);
      for (const auto& [op, twin] : twins_) {
        progress.check();
        if (op.subgraph == seen.subgraph && seen.operands.contains(op.op))
          add_squares(squares[op], noise_from(op, twin, seen, outputs));
      }
    }
    return squares;
  }

 private:
  std::vector<double> noise_from(OpRef changed, OpId twin, const OperandRecorder& seen,
                                 const std::vector<Value>& outputs) const {
    const Subgraph& graph = reference_.model().subgraphs[changed.subgraph];
    std::vector<double> noise(outputs.size());
    std::map<TensorId, Value> reached;
    const auto note = [&](OpId op, const std::vector<Value>& results) {
      for (size_t i = 0; i < results.size(); ++i) reached[graph.ops[op].outputs[i]] = results[i];
      for (const TensorId done : reference_.last_used_by({changed.subgraph, op}))
        reached.erase(done);
      reached.erase(TensorId());
    };
    try {
      note(changed.op,
           Interpreter(quantized_).run_op({changed.subgraph, twin}, seen.operands.at(changed.op)));
      Interpreter interpreter(reference_);
      for (auto next = seen.operands.upper_bound(changed.op); next != seen.operands.end(); ++next) {
        const std::vector<TensorId>& inputs = graph.ops[next->first].inputs;
        if (std::ranges::none_of(inputs, [&](TensorId id) { return reached.contains(id); }))
          continue;
        std::vector<Value> operands = next->second;
        for (size_t i = 0; i < inputs.size(); ++i) {
          if (reached.contains(inputs[i])) operands[i] = reached[inputs[i]];
        }
        note(next->first, interpreter.run_op({changed.subgraph, next->first}, operands));
      }
    } catch (const FileError&) {
      throw;
    } catch (const Error&) {
      std::ranges::fill(noise, HUGE_VAL);
      return noise;
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (reached.contains(graph.outputs[i]))
        noise[i] = squared_distance(outputs[i], reached[graph.outputs[i]]);
    }
    return noise;
  }

  Program reference_;
  Program quantized_;
  std::map<OpRef, OpId> twins_;
};

}  // namespace

OpNoise measure_sensitivity(const Model& reference, const Model& quantized,
                            const std::set<OpRef>& ops, const Samples& samples,
                            Progress& progress) {
  const SensitivityRun run(reference, quantized, ops);
  OutputSquares totals;
  for_each_sequence(samples, [&](Samples::Sequence sequence) -> InOrder {
    return [&totals, squares = run.run(samples, sequence, progress)] {
      for (const auto& [op, more] : squares) add_squares(totals[op], more);
    };
  });
  OpNoise result;
  for (const auto& [op, noise] : totals) {
    if (!op.op.valid()) continue;
    const std::vector<double>& signal = totals.at({op.subgraph, OpId()});
    double sum = 0;
    for (size_t i = 0; i < noise.size(); ++i) sum += signal[i] > 0 ? noise[i] / signal[i] : 0;
    result[op] = sum < kRuinedOutput ? sum : kRuinedOutput;
  }
  return result;
}

}  // namespace ql
