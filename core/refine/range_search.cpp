#include "core/refine/range_search.h"

#include <cmath>

#include "core/calibration/range_choice.h"
#include "core/model/connectivity.h"
#include "core/ops/op_table.h"
#include "core/ops/saturation.h"

namespace ql {
namespace {

/// In dB.
constexpr double kLeastClippingGain = 0.5;

/// Goes from the outputs back, so that what a tensor's consumers keep of it is known.
class RangeNarrower {
 public:
  RangeNarrower(const Model& model, const Plan& plan, const Statistics* statistics, SubgraphId id)
      : graph_(model.subgraphs[id]),
        plan_(plan.subgraphs[id]),
        statistics_(statistics),
        id_(id),
        links_(graph_),
        needed_(
            graph_, links_,
            {[this](TensorId id) { return plan_.tensors[id].range; },
             [this](TensorId id) { return plan_.tensors[id].produced.type == DataType::INT8; }}),
        tails_matter_(graph_.tensors.size()) {}

  void run(NarrowedRanges& result) {
    for (OpId op(std::ssize(graph_.ops) - 1); op.valid(); --op.value) {
      for (const TensorId output : graph_.ops[op].outputs) {
        if (!output.valid()) continue;
        const Range needed = needed_.find(output);
        find_whether_tails_matter(output);
        const TensorPlan& planned = plan_.tensors[output];
        if (has_own_range(planned)) {
          narrow(output, needed, result);
        } else if (planned.origin.cause == Cause::kRole || graph_.limits.contains(output)) {
          needed_.narrow(output, planned.range.value_or(kAllValues));
        }
      }
    }
  }

 private:
  void find_whether_tails_matter(TensorId id) {
    const auto minds = [&](ConsumerOperand consumer) {
      if (consumer.is_graph_output()) return true;
      const Op& op = graph_.ops[consumer.op];
      if (op.outputs.size() != 1 || !op.outputs[0].valid() ||
          graph_.tensors[op.outputs[0]].type != DataType::FLOAT32) {
        return true;
      }
      return op.code == OpCode::SOFTMAX || op.code == OpCode::LOG_SOFTMAX ||
             ((shares_scale(op.code) || only_clamps(op.code)) && tails_matter_[op.outputs[0]]);
    };
    tails_matter_[id] = std::ranges::any_of(links_.consumers(id), minds);
  }

  void narrow(TensorId id, Range needed, NarrowedRanges& result) {
    const TensorRef ref = {id_, id};
    const Range observed = *plan_.tensors[id].range;
    const Range trimmed = observed.within(needed);
    const TensorStatistics* seen = statistics_ != nullptr ? statistics_->find(ref) : nullptr;
    if (trimmed != observed) {
      if (trimmed.joined({}).width() == 0) return;
      result[ref] = {trimmed,
                     {Cause::kRedundant,
                      "Refinement narrows its range from [{}, {}], as its consumers make no use "
                      "of what lies outside.",
                      observed.min, observed.max}};
    } else if (seen != nullptr && !tails_matter_[id]) {
      const Range best = choose_range(*seen, {.method = RangeMethod::kLeastSquares});
      // An error in the tails does more harm than its square says, and other data has more there.
      constexpr float kKept = 0.3F;
      const Range clipped = {std::lerp(best.min, observed.min, kKept),
                             std::lerp(best.max, observed.max, kKept)};
      const double gain =
          10 * std::log10(expected_squared_error(*seen, observed, Grid::of(8), false) /
                          expected_squared_error(*seen, clipped, Grid::of(8), false));
      if (!(gain > kLeastClippingGain) || !std::isfinite(gain) || clipped.width() <= 0) return;
      result[ref] = {clipped,
                     {Cause::kMeasured,
                      "Refinement clips its range from [{}, {}], for {} dB less error on its "
                      "histogram.",
                      observed.min, observed.max, std::round(10 * gain) / 10}};
      // What feeds it through a clamp then gets the same grid, and is not rounded twice.
      needed_.narrow(id, clipped);
    }
  }

  const Subgraph& graph_;
  const SubgraphPlan& plan_;
  const Statistics* statistics_;
  SubgraphId id_;
  Connectivity links_;
  NeededValues needed_;
  IdVector<TensorId, bool> tails_matter_;
};

NarrowedRanges narrowed_ranges(const Model& model, const Plan& plan, const Statistics* statistics) {
  NarrowedRanges result;
  for (const SubgraphId id : model.subgraphs.ids())
    RangeNarrower(model, plan, statistics, id).run(result);
  return result;
}

}  // namespace

bool has_own_range(const TensorPlan& tensor) {
  return tensor.produced.type == DataType::INT8 && tensor.produced.affine() != nullptr &&
         tensor.range && !tensor.statistics_unused && tensor.origin.cause == Cause::kMeasured;
}

NarrowedRanges trimmed_ranges(const Model& model, const Plan& plan) {
  return narrowed_ranges(model, plan, nullptr);
}

NarrowedRanges clipped_ranges(const Model& model, const Plan& plan, const Statistics& statistics) {
  return narrowed_ranges(model, plan, &statistics);
}

}  // namespace ql
