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
  SensitivityRun(const Model& reference, const Model& quantized, const std::set<OpRef>& ops,
                 const RoleView& roles)
      : reference_(reference), quantized_(quantized), roles_(roles) {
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
    // For each op, the state of the model in which it alone is quantized.
    std::map<OpRef, Reached> states;
    for (int64_t i = sequence.first; i < sequence.last; ++i, progress.advance()) {
      OperandRecorder seen(samples.subgraph(i));
      const Subgraph& graph = reference_.model().subgraphs[seen.subgraph];
      const std::vector<Value> outputs = real_outputs(graph, runner.run(samples, i, &seen));
      std::vector<Value> used(outputs.size());
      std::vector<double> signal(outputs.size());
      for (size_t port = 0; port < outputs.size(); ++port) {
        used[port] = roles_(seen.subgraph, port, outputs, outputs[port]);
        if (roles_.counts(seen.subgraph, port)) signal[port] = squared_distance(used[port], {});
      }
      add_squares(squares[{seen.subgraph, OpId()}], signal);
      for (const auto& [op, twin] : twins_) {
        progress.check();
        if (op.subgraph != seen.subgraph || !seen.operands.contains(op.op)) continue;
        const std::optional<Reached> reached = rerun(op, twin, seen, std::exchange(states[op], {}));
        std::vector<double> noise(outputs.size(), reached ? 0 : HUGE_VAL);
        for (size_t port = 0; reached && port < outputs.size(); ++port) {
          const auto found = reached->find(graph.outputs[port]);
          if (found == reached->end()) continue;
          noise[port] =
              squared_distance(used[port], roles_(op.subgraph, port, outputs, found->second));
        }
        add_squares(squares[op], noise);
        if (reached) states[op] = fed_back(graph, samples.source(i).feeds, *reached);
      }
    }
    return squares;
  }

 private:
  /// The tensors that differ from the reference's.
  using Reached = std::map<TensorId, Value>;

  static Reached fed_back(const Subgraph& graph, const std::vector<Feed>& feeds,
                          const Reached& reached) {
    Reached state;
    for (const auto [output, input] : feeds) {
      const auto found = reached.find(graph.outputs[output]);
      const Tensor& tensor = graph.tensors[graph.inputs[input]];
      if (found != reached.end() && found->second.size() == tensor.elements())
        state[graph.inputs[input]] = found->second.reshaped(tensor.shape);
    }
    return state;
  }

  /// Runs `twin` in place of `changed`, and whatever it or `reached` reaches. Nothing if that
  /// fails.
  std::optional<Reached> rerun(OpRef changed, OpId twin, const OperandRecorder& seen,
                               Reached reached) const {
    const Subgraph& graph = reference_.model().subgraphs[changed.subgraph];
    Interpreter interpreter(reference_);
    auto next = reached.empty() ? seen.operands.find(changed.op) : seen.operands.begin();
    try {
      for (; next != seen.operands.end(); ++next) {
        const OpRef ref = {changed.subgraph, next->first};
        const Op& op = graph.ops[ref.op];
        if (ref != changed &&
            std::ranges::none_of(op.inputs, [&](TensorId id) { return reached.contains(id); }))
          continue;
        std::vector<Value> operands = next->second;
        for (size_t i = 0; i < op.inputs.size(); ++i) {
          if (reached.contains(op.inputs[i])) operands[i] = reached[op.inputs[i]];
        }
        const std::vector<Value> results =
            ref == changed ? Interpreter(quantized_).run_op({ref.subgraph, twin}, operands)
                           : interpreter.run_op(ref, operands);
        for (size_t i = 0; i < results.size(); ++i) reached[op.outputs[i]] = results[i];
        for (const TensorId done : reference_.last_used_by(ref)) reached.erase(done);
        reached.erase(TensorId());
      }
    } catch (const FileError&) {
      throw;
    } catch (const Error&) {
      return std::nullopt;
    }
    return reached;
  }

  Program reference_;
  Program quantized_;
  const RoleView& roles_;
  std::map<OpRef, OpId> twins_;
};

}  // namespace

OpNoise measure_sensitivity(const Model& reference, const Model& quantized,
                            const std::set<OpRef>& ops, const Samples& samples,
                            const RoleView& roles, Progress& progress) {
  const SensitivityRun run(reference, quantized, ops, roles);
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
