#include "core/refine/op_trial.h"

#include <cmath>

#include "core/data/sample_runner.h"

namespace ql {
namespace {

/// An int8 op normally keeps 30 to 45 dB, and one with heavy tails still 20.
constexpr double kRuinedBelowDecibels = 16;

bool adds_or_joins(OpCode code) {
  return code == OpCode::ADD || code == OpCode::SUB || code == OpCode::CONCATENATION ||
         code == OpCode::PACK || code == OpCode::SELECT || code == OpCode::SELECT_V2 ||
         code == OpCode::DYNAMIC_UPDATE_SLICE;
}

bool has_note(const TensorPlan& tensor, Cause cause) {
  return std::ranges::count(tensor.notes, cause, &Reason::cause) > 0;
}

struct OpTally {
  Energy result;
  /// Each operand's values against the rounding noise of the result, for ops that add or join.
  std::vector<Energy> parts;

  void add(const OpTally& more) {
    const auto sum = [](Energy a, Energy b) {
      return Energy{a.signal + b.signal, a.noise + b.noise};
    };
    result = sum(result, more.result);
    parts.resize(std::max(parts.size(), more.parts.size()));
    std::ranges::transform(more.parts, parts, parts.begin(), sum);
  }
};

template <class T>
using ByOp = IdVector<SubgraphId, IdVector<OpId, T>>;

template <class T>
ByOp<T> for_all_ops_of(const Model& model) {
  ByOp<T> all;
  for (const Subgraph& graph : model.subgraphs) all.emplace_back(graph.ops.size());
  return all;
}

class OpTrial {
 public:
  OpTrial(const Model& model, const Plan& plan, const Model& quantized)
      : model_(model), plan_(plan), program_(quantized) {
    for (const SubgraphId subgraph : model.subgraphs.ids()) {
      for (const OpId id : quantized.subgraphs[subgraph].ops.ids()) {
        const OpId origin = quantized.op({subgraph, id}).origin;
        if (origin.valid() && !is_exempt({subgraph, origin})) twins_[subgraph][origin] = id;
      }
    }
  }

  void run(const Program& float_program, const Samples& samples, const Progress& progress);
  std::vector<Suspect> suspects() const;

 private:
  /// Tries the ops on one sequence.
  struct Watcher : PersistentObserver {
    explicit Watcher(const OpTrial& trial) : trial(trial) {}
    void op(OpRef ref, std::span<const Value> operands, std::span<const Value> results) override;

    const OpTrial& trial;
    Interpreter interpreter{trial.program_};
    ByOp<OpTally> tallies = for_all_ops_of<OpTally>(trial.model_);
  };

  bool is_exempt(OpRef ref) const;

  const Model& model_;
  const Plan& plan_;
  Program program_;
  /// Each op's counterpart in the quantized model; none for an op that is not tried.
  ByOp<OpId> twins_ = for_all_ops_of<OpId>(model_);
  ByOp<OpTally> tallies_ = for_all_ops_of<OpTally>(model_);
};

/// Clipping by a pin is the user's choice, and a clamped or trimmed result differs from float by
/// design.
bool OpTrial::is_exempt(OpRef ref) const {
  if (plan_.op(ref).scheme.mode() != Mode::kStatic) return true;
  const auto any_has = [&](const std::vector<TensorId>& tensors, Cause cause) {
    return std::ranges::any_of(tensors, [&](TensorId id) {
      return id.valid() && has_note(plan_.tensor({ref.subgraph, id}), cause);
    });
  };
  const Op& op = model_.op(ref);
  return any_has(op.inputs, Cause::kPinned) || any_has(op.outputs, Cause::kPinned) ||
         any_has(op.outputs, Cause::kGuard) || any_has(op.outputs, Cause::kRedundant);
}

void OpTrial::run(const Program& float_program, const Samples& samples, const Progress& progress) {
  for_each_sequence(samples, [&](Samples::Sequence sequence) -> InOrder {
    Watcher watcher(*this);
    SampleRunner runner(float_program, progress);
    for (int64_t i = sequence.first; i < sequence.last; ++i) runner.run(samples, i, &watcher);
    return [this, found = std::move(watcher.tallies)] {
      for (const SubgraphId subgraph : found.ids()) {
        for (const OpId id : found[subgraph].ids()) tallies_[subgraph][id].add(found[subgraph][id]);
      }
    };
  });
}

void OpTrial::Watcher::op(OpRef ref, std::span<const Value> operands,
                          std::span<const Value> results) {
  const OpId twin = trial.twins_[ref.subgraph][ref.op];
  if (!twin.valid()) return;
  OpTally& tally = tallies[ref.subgraph][ref.op];
  std::vector<Value> tried;
  try {
    tried = interpreter.run_op({ref.subgraph, twin}, operands);
  } catch (const Unsupported&) {
    return;
  } catch (const FileError&) {
    throw;
  } catch (const Error&) {
    // Such as a division by zero. The missing results count as all noise.
    tried.clear();
  }
  tried.resize(results.size());
  for (size_t i = 0; i < results.size(); ++i) tally.result.add(results[i], tried[i]);

  const Op& op = trial.model_.op(ref);
  if (!adds_or_joins(op.code)) return;
  const AffineForm* grid = trial.plan_.tensor({ref.subgraph, op.outputs.front()}).produced.affine();
  if (grid == nullptr) return;
  tally.parts.resize(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i] || operands[i].type() != DataType::FLOAT32) continue;
    tally.parts[i].signal += sum_of_squares(operands[i].as<float>());
    tally.parts[i].noise +=
        static_cast<double>(operands[i].size()) * grid->scale * grid->scale / 12;
  }
}

std::vector<Suspect> OpTrial::suspects() const {
  std::vector<Suspect> found;
  for (const SubgraphId subgraph : tallies_.ids()) {
    for (const OpId id : tallies_[subgraph].ids()) {
      const OpTally& tally = tallies_[subgraph][id];
      const OpRef ref = {subgraph, id};
      const auto weakest = std::ranges::min_element(tally.parts, {}, &Energy::decibels);
      if (tally.result.decibels() < kRuinedBelowDecibels) {
        found.push_back(
            {ref,
             {Cause::kGuard, "Tried alone on samples, {} kept only {} dB of its result.", ref,
              std::round(tally.result.decibels())}});
      } else if (weakest != tally.parts.end() && weakest->decibels() < kRuinedBelowDecibels) {
        const TensorRef operand = {subgraph, model_.op(ref).inputs[weakest - tally.parts.begin()]};
        found.push_back(
            {ref,
             {Cause::kGuard, "Tried alone on samples, {} kept only {} dB of its operand {}.", ref,
              std::round(weakest->decibels()), operand}});
      }
    }
  }
  return found;
}

}  // namespace

std::vector<Suspect> try_each_op(const Program& float_program, const Plan& plan,
                                 const Model& quantized, const Samples& samples,
                                 const Progress& progress) {
  OpTrial trial(float_program.model(), plan, quantized);
  trial.run(float_program, samples, progress);
  return trial.suspects();
}

}  // namespace ql
