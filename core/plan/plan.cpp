#include "core/plan/plan.h"

#include <array>

namespace ql {

std::string_view name_of(Transformation transformation) {
  constexpr std::array kNames = {"NO_QUANTIZE",
                                 "QUANTIZE_TENSOR",
                                 "ADD_QUANTIZE",
                                 "ADD_DEQUANTIZE",
                                 "DUPLICATE_TENSOR",
                                 "DUPLICATE_BUFFER",
                                 "INSERT_HADAMARD_ROTATION",
                                 "INSERT_DECOMPOSED_HADAMARD_ROTATION",
                                 "INSERT_MULTIPLY"};
  return kNames.at(static_cast<size_t>(transformation));
}

PlanSummary summarise(const Plan& plan) {
  PlanSummary summary;
  for (const SubgraphPlan& subgraph : plan.subgraphs) {
    for (const OpPlan& op : subgraph.ops) {
      const Mode mode = op.scheme.mode();
      summary.static_ops += mode == Mode::kStatic;
      summary.weight_ops += mode == Mode::kDynamic || mode == Mode::kWeightOnly;
      summary.float_ops += mode == Mode::kFloat && op.reason.cause != Cause::kNothingToDo;
      summary.repaired_ops += op.repaired;
    }
    for (const TensorPlan& tensor : subgraph.tensors) {
      for (const Instruction& step : tensor.instructions) {
        const bool converts = step.transformation == Transformation::kAddQuantize ||
                              step.transformation == Transformation::kAddDequantize;
        summary.requantizes += step.requantizes;
        summary.conversions += converts && !step.requantizes;
        summary.copies += step.copies();
        summary.file_bytes += step.reason.cost.file_bytes;
      }
    }
  }
  return summary;
}

}  // namespace ql
