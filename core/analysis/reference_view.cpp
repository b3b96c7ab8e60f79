#include "core/analysis/reference_view.h"

#include "core/data/sample_runner.h"
#include "core/model/connectivity.h"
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

/// The ends of what a tensor's consumers tell apart, where its grid stops at them.
Range trimmed_to(const Subgraph& graph, const Connectivity& links, TensorId id) {
  Range all;
  for (const ConsumerOperand consumer : links.consumers(id)) {
    all = all.joined(
        values_told_apart(consumer.op.valid() ? graph.ops[consumer.op].code : OpCode::CUSTOM));
  }
  const Tensor& tensor = graph.tensors[id];
  const Quantization& parameters = tensor.quantization;
  Range kept = {-HUGE_VALF, HUGE_VALF};
  if (tensor.type != DataType::INT8 || parameters.scales.size() != 1 ||
      parameters.zero_points.size() != 1 || all.width() == 0) {
    return kept;
  }
  const float step = parameters.scales[0];
  const Range held =
      ScaleAndZeroPoint{step, static_cast<int32_t>(parameters.zero_points[0])}.range(Grid::of(8));
  if (std::abs(held.min - all.min) <= step) kept.min = all.min;
  if (std::abs(held.max - all.max) <= step) kept.max = all.max;
  return kept;
}

}  // namespace

ReferenceView::ReferenceView(const Program& reference, const Program& quantized,
                             const Correspondence& match, const Samples& samples,
                             const Progress& progress) {
  for (const SubgraphId id : quantized.model().subgraphs.ids()) {
    const Subgraph& graph = quantized.model().subgraphs[id];
    const Connectivity links(graph);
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
      const Range kept = trimmed_to(graph, links, tensor);
      if (std::isfinite(kept.min) || std::isfinite(kept.max)) changes_[theirs].kept = kept;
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
  if (found == changes_.end()) return real;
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
