#include "core/refine/range_search.h"

#include <cmath>
#include <limits>

#include "core/calibration/range_choice.h"
#include "core/model/connectivity.h"
#include "core/ops/op_table.h"
#include "core/ops/saturation.h"

namespace ql {
namespace {

constexpr float kEndless = std::numeric_limits<float>::infinity();
/// In dB.
constexpr double kLeastClippingGain = 0.5;
constexpr Range kAllValues = {-kEndless, kEndless};

bool keeps_scale(OpCode code) {
  const OpTraits* traits = find_traits(code);
  return traits != nullptr &&
         (traits->rule == ScaleRule::kSameAsInput || traits->rule == ScaleRule::kSameAsOutput);
}

/// Whether clamping its operands is the same as clamping its result.
bool commutes_with_clamp(OpCode code) {
  return only_clamps(code) ||
         (keeps_scale(code) && code != OpCode::AVERAGE_POOL_2D && code != OpCode::RESIZE_BILINEAR);
}

Range within(Range range, Range bounds) {
  return {std::clamp(range.min, bounds.min, bounds.max),
          std::clamp(range.max, bounds.min, bounds.max)};
}

/// Goes from the outputs back, so that what a tensor's consumers keep of it is known.
class RangeNarrower {
 public:
  RangeNarrower(const Model& model, const Plan& plan, const Statistics* statistics, SubgraphId id)
      : graph_(model.subgraphs[id]),
        plan_(plan.subgraphs[id]),
        statistics_(statistics),
        id_(id),
        links_(graph_),
        needed_(graph_.tensors.size(), kAllValues),
        tails_matter_(graph_.tensors.size()) {}

  void run(NarrowedRanges& result) {
    for (OpId op(std::ssize(graph_.ops) - 1); op.valid(); --op.value) {
      for (const TensorId output : graph_.ops[op].outputs) {
        if (!output.valid()) continue;
        gather_needs(output);
        if (has_own_range(plan_.tensors[output])) narrow(output, result);
      }
    }
  }

 private:
  void gather_needs(TensorId id) {
    std::optional<Range> needed;
    for (const ConsumerOperand consumer : links_.consumers(id)) {
      Range own = kAllValues;
      if (consumer.is_graph_output()) {
        tails_matter_[id] = true;
      } else if (const Op& op = graph_.ops[consumer.op];
                 op.outputs.size() == 1 && op.outputs[0].valid() &&
                 graph_.tensors[op.outputs[0]].type == DataType::FLOAT32) {
        const bool rounds = plan_.tensors[op.outputs[0]].produced.type == DataType::INT8;
        if (rounds || only_clamps(op.code)) own = values_told_apart(op.code);
        if (commutes_with_clamp(op.code)) own = within(needed_[op.outputs[0]], own);
        if (op.code == OpCode::SOFTMAX || op.code == OpCode::LOG_SOFTMAX ||
            ((keeps_scale(op.code) || only_clamps(op.code)) && tails_matter_[op.outputs[0]])) {
          tails_matter_[id] = true;
        }
      } else {
        tails_matter_[id] = true;
      }
      needed = needed ? needed->joined(own) : own;
    }
    needed_[id] = needed.value_or(kAllValues);
  }

  void narrow(TensorId id, NarrowedRanges& result) {
    const TensorRef ref = {id_, id};
    const Range observed = *plan_.tensors[id].range;
    const Range trimmed = within(observed, needed_[id]);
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
      needed_[id] = clipped;
    }
  }

  const Subgraph& graph_;
  const SubgraphPlan& plan_;
  const Statistics* statistics_;
  SubgraphId id_;
  Connectivity links_;
  /// Outside this, a value may as well be the nearest end.
  IdVector<TensorId, Range> needed_;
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
