#include "core/analysis/reference_view.h"

#include "core/data/sample_runner.h"

#include "core/ops/saturation.h"
#include "core/plan/refinement.h"
#include "core/runtime/conversion.h"

namespace ql {
namespace {

constexpr int64_t kFactorSamples = 16;

/// Keeps the real values of the tensors that `keys` has, under what it maps them to.
struct TensorKeeper : Observer {
  TensorKeeper(const Model& model, const std::map<TensorRef, TensorRef>& keys)
      : model(model), keys(keys) {}

  void tensor(TensorRef ref, const Value& value) override {
    if (keys.contains(ref)) kept[keys.at(ref)] = to_real(value, model.tensor(ref));
  }

  const Model& model;
  const std::map<TensorRef, TensorRef>& keys;
  std::map<TensorRef, Value> kept;
};

std::optional<Range> grid_range(const Tensor& tensor) {
  const Quantization& parameters = tensor.quantization;
  if (tensor.type != DataType::INT8 || parameters.scales.size() != 1 ||
      parameters.zero_points.size() != 1) {
    return std::nullopt;
  }
  return ScaleAndZeroPoint{parameters.scales[0], static_cast<int32_t>(parameters.zero_points[0])}
      .range(Grid::of(8));
}

/// For each tensor, the ends of its grid beyond which nothing is lost. What a softmax or a role
/// loses by a cut shows in its own error.
IdVector<TensorId, Range> harmless_ends(const Subgraph& graph,
                                        const std::set<TensorId>& cut_ports) {
  const Connectivity links(graph);
  NeededValues needs(graph, links,
                     {[&](TensorId id) { return grid_range(graph.tensors[id]); },
                      [&](TensorId id) { return graph.tensors[id].type == DataType::INT8; }});
  IdVector<TensorId, Range> ends(graph.tensors.size(), kAllValues);
  for (OpId op(std::ssize(graph.ops) - 1); op.valid(); --op.value) {
    for (const TensorId id : graph.ops[op].outputs) {
      if (!id.valid()) continue;
      Range needed = needs.find(id);
      const std::optional<Range> held = grid_range(graph.tensors[id]);
      if (!held || links.consumers(id).empty()) continue;
      const auto cuts = [&](ConsumerOperand each) {
        if (each.is_graph_output()) return cut_ports.contains(id);
        const Op& reader = graph.ops[each.op];
        return reader.code == OpCode::SOFTMAX ||
               (reader.code == OpCode::DEQUANTIZE && !reader.outputs.empty() &&
                cut_ports.contains(reader.outputs.front()));
      };
      if (std::ranges::all_of(links.consumers(id), cuts)) needs.narrow(id, needed = *held);
      // Trimming went by the observed range of a sum's other term, which its grid rounds.
      const auto slack = static_cast<float>(held->width() / 64);
      if (held->min <= needed.min + slack) ends[id].min = held->min;
      if (held->max >= needed.max - slack) ends[id].max = held->max;
    }
  }
  return ends;
}

}  // namespace

ReferenceView::ReferenceView(const Program& reference, const Program& quantized,
                             const Correspondence& match, const RoleView& roles,
                             const Samples& samples, const Progress& progress) {
  for (const SubgraphId id : quantized.model().subgraphs.ids()) {
    const Subgraph& graph = quantized.model().subgraphs[id];
    std::set<TensorId> cut_ports;
    for (const auto& [port, role] : roles.roles()) {
      if (port.first == match[id].reference && port.second < match[id].outputs.size())
        cut_ports.insert(graph.outputs[match[id].outputs[port.second]]);
    }
    const IdVector<TensorId, Range> ends = harmless_ends(graph, cut_ports);
    for (const TensorId tensor : match[id].tensors.ids()) {
      const TensorRef theirs = {match[id].reference, match[id].tensors[tensor]};
      if (!theirs.tensor.valid() || !graph.tensors[tensor].is_quantized() ||
          reference.model().tensor(theirs).type != DataType::FLOAT32) {
        continue;
      }
      // An export that strips names leaves the suffix alone.
      const std::string& name = graph.tensors[tensor].name;
      if (name == kEqualisedSuffix ||
          name == reference.model().tensor(theirs).name + std::string(kEqualisedSuffix))
        rescaled_[{id, tensor}] = theirs;
      if (ends[tensor] != kAllValues) changes_[theirs].kept = ends[tensor];
    }
  }
  if (!rescaled_.empty())
    measure_factors(reference, quantized, match, samples.spread(kFactorSamples), progress);
}

void ReferenceView::measure_factors(const Program& reference, const Program& quantized,
                                    const Correspondence& match, const Samples& samples,
                                    const Progress& progress) {
  std::map<TensorRef, TensorRef> originals;
  for (const auto& [ours, theirs] : rescaled_) originals[theirs] = theirs;
  // By channel, the sums of the products and of the reference's squares.
  std::map<TensorRef, std::vector<std::array<double, 2>>> sums;
  for (int64_t i = 0; i < samples.size(); ++i) {
    TensorKeeper expected(reference.model(), originals);
    TensorKeeper actual(quantized.model(), rescaled_);
    SampleRunner(reference, progress).run(samples, i, &expected);
    // Only a model that we made has such tensors, and it has its inputs in the reference's order.
    SampleRunner(quantized, progress)
        .run(match.entry_for(samples.subgraph(i)), samples.source(i).feeds, samples.inputs(i),
             samples.name(i), &actual);
    for (const auto& [ref, value] : actual.kept) {
      const Value& wanted = expected.kept[ref];
      if (value.rank() == 0 || wanted.shape() != value.shape()) continue;
      auto& channels = sums[ref];
      channels.resize(value.shape().back());
      const std::span<const float> ours = value.as<float>();
      const std::span<const float> theirs = wanted.as<float>();
      for (size_t j = 0; j < ours.size(); ++j) {
        if (!(ours[j] * theirs[j] > 0)) continue;
        channels[j % channels.size()][0] += double{ours[j]} * theirs[j];
        channels[j % channels.size()][1] += double{theirs[j]} * theirs[j];
      }
    }
  }
  for (const auto& [ref, channels] : sums) {
    for (const auto& [products, squares] : channels)
      changes_[ref].factors.push_back(squares > 0 ? static_cast<float>(products / squares) : 1);
  }
}

Value ReferenceView::operator()(TensorRef tensor, const Value& real) const {
  const auto found = changes_.find(tensor);
  if (found == changes_.end() || real.type() != DataType::FLOAT32) return real;
  const auto& [factors, kept] = found->second;
  Value changed = real.clone();
  size_t channel = 0;
  for (float& value : changed.writable<float>()) {
    value = std::clamp(factors.empty() ? value : value * factors[channel], kept.min, kept.max);
    if (++channel == factors.size()) channel = 0;
  }
  return changed;
}

}  // namespace ql
