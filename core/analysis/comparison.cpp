#include "core/analysis/comparison.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/analysis/correspondence.h"
#include "core/analysis/output_tally.h"
#include "core/analysis/reference_view.h"
#include "core/data/entry_points.h"
#include "core/data/sample_runner.h"
#include "core/model/constants.h"
#include "core/runtime/conversion.h"
#include "core/runtime/simd/quantized.h"

namespace ql {
namespace {

/// A tensor's numbers as floats, whatever its type; a complex one counts as two.
Value comparable(const Value& stored, const Tensor& tensor) {
  Value real = to_real(stored, tensor);
  if (real.type() == DataType::FLOAT32) return real;
  if (real.type() == DataType::COMPLEX64) {
    return Value::from_bytes(DataType::FLOAT32, to_shape(std::array<int64_t, 2>{real.size(), 2}),
                             real.bytes());
  }
  Value numbers(DataType::FLOAT32, real.shape());
  widen_to_float(real.type(), real.bytes(), numbers.writable<float>());
  return numbers;
}

/// A tensor with one scale is dequantized a piece at a time, which stays in the cache.
void add_stored(Deviation& deviation, const Value& reference, const Value& stored,
                const Tensor& tensor) {
  const std::span<const float> expected = reference.as<float>();
  const Quantization& parameters = tensor.quantization;
  if (!tensor.is_quantized() || parameters.scales.size() != 1 ||
      parameters.zero_points.size() != 1 || stored.element_bytes() > 2 ||
      stored.size() != reference.size()) {
    return deviation.add(expected, comparable(stored, tensor).as<float>());
  }
  with_type<int8_t, uint8_t, int16_t>(stored.type(), [&]<class T>(T) {
    std::array<float, 4096> real;
    for (size_t first = 0; first < expected.size(); first += real.size()) {
      const size_t count = std::min(real.size(), expected.size() - first);
      simd::dequantize(stored.as<T>().subspan(first, count), parameters.scales[0],
                       static_cast<float>(parameters.zero_points[0]), real.data());
      deviation.add(expected.subspan(first, count), std::span(real).first(count));
    }
  });
}

/// What some samples add to a comparison.
struct Tally {
  /// Outputs are by the reference's subgraph and position, the others by the quantized model's ids.
  std::map<std::pair<SubgraphId, size_t>, OutputTally> outputs;
  std::map<TensorRef, Deviation> tensors;
  std::map<OpRef, Deviation> own;
  int64_t scored = 0;
  int64_t agreed = 0;
  int64_t reference_right = 0;
  int64_t right = 0;

  void operator+=(const Tally& more) {
    for (const auto& [key, output] : more.outputs) outputs[key] += output;
    for (const auto& [ref, deviation] : more.tensors) tensors[ref] += deviation;
    for (const auto& [ref, deviation] : more.own) own[ref] += deviation;
    scored += more.scored;
    agreed += more.agreed;
    reference_right += more.reference_right;
    right += more.right;
  }
};

/// The two models, and what is known about them before any sample runs.
struct ModelPair {
  ModelPair(const Model& reference_model, const Model& quantized_model)
      : reference(reference_model), quantized(quantized_model), match(reference, quantized) {
    for (const SubgraphId id : quantized_model.subgraphs.ids()) {
      const Correspondence::Graph& graph = match[id];
      for (const TensorId tensor : graph.tensors.ids()) {
        if (graph.tensors[tensor].valid() && holds_reals(quantized_model.tensor({id, tensor}))) {
          wanted.insert({graph.reference, graph.tensors[tensor]});
        }
      }
      for (const OpId op : graph.ops.ids()) {
        if (graph.ops[op].valid() && runs_alone({id, op})) {
          trials[{graph.reference, graph.ops[op]}] = {id, op};
        }
      }
    }
  }

  /// Whether the operands of its counterpart are all that it needs.
  bool runs_alone(OpRef ref) const {
    const Op& op = quantized.model().op(ref);
    const Correspondence::Graph& graph = match[ref.subgraph];
    const Op& other = reference.model().op({graph.reference, graph.ops[ref.op]});
    bool has_state = false;
    for (int i = 0; i < std::ssize(op.inputs); ++i) {
      const TensorRef input{ref.subgraph, op.inputs[i]};
      if (!input.tensor.valid() || quantized.is_constant(input)) continue;
      if (!other.input(i).valid() || reference.is_constant({graph.reference, other.input(i)}))
        return false;
      const bool variable = quantized.model().tensor(input).is_variable;
      if (!variable && graph.tensors[input.tensor] != other.input(i)) return false;
      has_state |= variable;
    }
    const Kernel* kernel = quantized.kernel(ref);
    return kernel != nullptr && (kernel->purity == Kernel::kPure || has_state) &&
           op.called_subgraphs().empty();
  }

  Program reference;
  Program quantized;
  Correspondence match;
  RoleView roles;
  ReferenceView view;
  /// The reference's tensors that have counterparts, and the ops to try on its ops' operands.
  std::set<TensorRef> wanted;
  std::map<OpRef, OpRef> trials;
};

/// Keeps the reference's tensors of one sample, and tries each op while its operands are at hand.
struct ReferenceObserver : Observer {
  ReferenceObserver(const ModelPair& pair, Tally& tally) : pair(pair), tally(tally) {}

  void tensor(TensorRef ref, const Value& value) override {
    if (pair.wanted.contains(ref))
      kept[ref].push_back(pair.view(ref, comparable(value, pair.reference.model().tensor(ref))));
  }

  void op(OpRef ref, std::span<const Value> operands, std::span<const Value> results) override {
    const auto trial = pair.trials.find(ref);
    if (trial == pair.trials.end()) return;
    const Subgraph& subgraph = pair.reference.model().subgraphs[ref.subgraph];
    const Op& op = subgraph.ops[ref.op];
    std::vector<Value> real(operands.size());
    for (size_t i = 0; i < real.size(); ++i) {
      if (operands[i])
        real[i] = pair.view({ref.subgraph, op.inputs[i]},
                            to_real(operands[i], subgraph.tensors[op.inputs[i]]));
    }
    const std::vector<Value> tried = about_file(pair.quantized.model().path(), [&] {
      return Interpreter(pair.quantized).run_op(trial->second, real, Program::kStored);
    });
    for (size_t i = 0; i < tried.size(); ++i) {
      if (!tried[i]) continue;
      const Model& model = pair.quantized.model();
      const Tensor& declared =
          model.tensor({trial->second.subgraph, model.op(trial->second).outputs[i]});
      add_stored(tally.own[trial->second],
                 pair.view({ref.subgraph, op.outputs[i]},
                           comparable(results[i], subgraph.tensors[op.outputs[i]])),
                 tried[i], declared);
    }
  }

  const ModelPair& pair;
  Tally& tally;
  /// A tensor in a loop has a value for each iteration.
  std::map<TensorRef, std::vector<Value>> kept;
};

struct QuantizedObserver : Observer {
  explicit QuantizedObserver(ReferenceObserver& reference) : reference(reference) {}

  void tensor(TensorRef ref, const Value& value) override {
    const Correspondence::Graph& graph = reference.pair.match[ref.subgraph];
    const Tensor& declared = reference.pair.quantized.model().tensor(ref);
    if (!graph.reference.valid() || !holds_reals(declared)) return;
    const auto found = reference.kept.find({graph.reference, graph.tensors[ref.tensor]});
    const size_t iteration = seen[ref]++;
    if (found == reference.kept.end() || iteration >= found->second.size()) return;
    add_stored(reference.tally.tensors[ref], found->second[iteration], value, declared);
  }

  ReferenceObserver& reference;
  std::map<TensorRef, size_t> seen;
};

void tally_scores(const Value& expected, const Value& actual, std::optional<int64_t> label,
                  Tally& tally) {
  if (expected.size() < 2 || std::ranges::max(expected.shape()) != expected.size()) return;
  const auto best = [](const Value& scores) {
    return std::ranges::max_element(scores.as<float>()) - scores.as<float>().begin();
  };
  ++tally.scored;
  tally.agreed += best(expected) == best(actual);
  tally.reference_right += best(expected) == label;
  tally.right += best(actual) == label;
}

Tally compare_sequence(const ModelPair& pair, const Samples& samples, Samples::Sequence sequence,
                       CompareScope scope, Progress& progress) {
  const SampleSource& source = samples.source(sequence.first);
  const SubgraphId entry = about_file(pair.quantized.model().path(),
                                      [&] { return pair.match.entry_for(source.subgraph); });
  const Correspondence::Graph& graph = pair.match[entry];
  const Subgraph& theirs = pair.reference.model().subgraphs[source.subgraph];
  const Subgraph& ours = pair.quantized.model().subgraphs[entry];
  std::vector<Feed> feeds;
  feeds.reserve(source.feeds.size());
  for (const Feed feed : source.feeds)
    feeds.push_back({graph.outputs[feed.output], graph.inputs[feed.input]});

  Tally tally;
  SampleRunner reference(pair.reference, progress);
  SampleRunner quantized(pair.quantized, progress);
  for (int64_t index = sequence.first; index < sequence.last; ++index) {
    const std::vector<Value> inputs = samples.inputs(index);
    std::vector<Value> reordered(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) reordered[graph.inputs[i]] = inputs[i];
    ReferenceObserver keeper(pair, tally);
    QuantizedObserver judge(keeper);
    const bool all = scope == CompareScope::kEverything;
    const std::string name = samples.name(index);
    auto expected =
        reference.run(source.subgraph, source.feeds, inputs, name, all ? &keeper : nullptr);
    const auto actual =
        quantized.run(entry, feeds, std::move(reordered), name, all ? &judge : nullptr);
    for (size_t i = 0; i < expected.size(); ++i)
      expected[i] = comparable(expected[i], theirs.tensors[theirs.outputs[i]]);
    for (size_t i = 0; i < expected.size(); ++i) {
      const Value own =
          comparable(actual[graph.outputs[i]], ours.tensors[ours.outputs[graph.outputs[i]]]);
      tally.outputs[{source.subgraph, i}].add(
          {index, source.is_sequence ? index - sequence.first : -1},
          pair.roles.role(source.subgraph, i).kind,
          pair.roles(source.subgraph, i, expected, expected[i]),
          pair.roles(source.subgraph, i, expected, own));
      if (i == 0) tally_scores(expected[i], own, samples.label(index), tally);
    }
    progress.advance();
  }
  return tally;
}

TensorComparison tensor_result(const ModelPair& pair, TensorRef ref, TensorRef reference,
                               const Deviation& deviation) {
  TensorComparison result{ref, reference, deviation};
  const Tensor& tensor = pair.quantized.model().tensor(ref);
  if (tensor.is_quantized() && tensor.quantization.scales.size() == 1) {
    result.rmse_over_scale = std::sqrt(deviation.mse()) / tensor.quantization.scales.front();
  }
  return result;
}

std::vector<OutputComparison> output_results(const ModelPair& pair, const Tally& tally) {
  const std::vector<EntryPoint> entries = entry_points(pair.reference.model());
  std::vector<OutputComparison> results;
  for (const auto& [key, output] : tally.outputs) {
    const auto [subgraph, position] = key;
    const SubgraphId entry = pair.match.entry_for(subgraph);
    const TensorId ours =
        pair.quantized.model().subgraphs[entry].outputs[pair.match[entry].outputs[position]];
    const TensorId theirs = pair.reference.model().subgraphs[subgraph].outputs[position];
    OutputComparison result = output.result();
    result.role = pair.roles.role(subgraph, position).kind;
    result.counts = pair.roles.counts(subgraph, position);
    static_cast<TensorComparison&>(result) =
        tensor_result(pair, {entry, ours}, {subgraph, theirs}, result.deviation);
    if (result.role == RoleKind::kLogits || result.role == RoleKind::kBoxes)
      result.rmse_over_scale.reset();
    result.name =
        std::ranges::find(entries, subgraph, &EntryPoint::subgraph)->outputs[position].name;
    results.push_back(std::move(result));
  }
  return results;
}

std::vector<OpComparison> op_results(const ModelPair& pair, const Tally& tally) {
  std::vector<OpComparison> results;
  for (const SubgraphId id : pair.quantized.model().subgraphs.ids()) {
    const Correspondence::Graph& graph = pair.match[id];
    for (const OpId op : graph.ops.ids()) {
      if (!graph.ops[op].valid()) continue;
      OpComparison result{{id, op}, {graph.reference, graph.ops[op]}};
      if (const auto own = tally.own.find({id, op}); own != tally.own.end())
        result.own = own->second;
      for (const TensorId output : pair.quantized.model().op({id, op}).outputs) {
        const auto found = tally.tensors.find({id, output});
        if (found != tally.tensors.end()) result.total += found->second;
      }
      if (result.total.count() > 0) results.push_back(result);
    }
  }
  return results;
}

}  // namespace

double Comparison::worst_output_snr_db() const {
  double worst = HUGE_VAL;
  for (const OutputComparison& output : outputs) {
    if (output.counts) worst = std::min(worst, output.deviation.snr_db());
  }
  return worst;
}

Comparison compare(const Model& reference, const Model& quantized, const Samples& samples,
                   Progress& progress, CompareScope scope, const std::vector<OutputRole>& roles) {
  ModelPair pair(reference, quantized);
  pair.roles = about_file(reference.path(), [&] { return RoleView(reference, roles, samples); });
  if (scope == CompareScope::kEverything)
    pair.view = {pair.reference, pair.quantized, pair.match, pair.roles, samples, progress};
  Tally tally;
  progress.begin("Comparing", samples.size());
  for_each_sequence(samples, [&](Samples::Sequence sequence) {
    return [&tally, more = compare_sequence(pair, samples, sequence, scope, progress)] {
      tally += more;
    };
  });

  Comparison result{.samples = samples.size(),
                    .outputs = output_results(pair, tally),
                    .ops = op_results(pair, tally)};
  for (const auto& [ref, deviation] : tally.tensors) {
    const Correspondence::Graph& graph = pair.match[ref.subgraph];
    result.tensors.push_back(
        tensor_result(pair, ref, {graph.reference, graph.tensors[ref.tensor]}, deviation));
  }
  if (tally.scored > 0) {
    const auto share = [&](int64_t count) {
      return static_cast<double>(count) / static_cast<double>(tally.scored);
    };
    result.agreement = share(tally.agreed);
    if (samples.has_labels()) {
      result.reference_top1 = share(tally.reference_right);
      result.top1 = share(tally.right);
    }
  }
  return result;
}

}  // namespace ql
