#include "widgets/common/snapshot.h"

#include "core/format/tflite.h"

namespace ql::ui {

const Tensor* Outcome::tensor(TensorRef opened) const {
  const auto& tensors = quantized.model.subgraphs[opened.subgraph].tensors;
  const auto found = std::ranges::find(tensors, opened.tensor, &Tensor::origin);
  return found == tensors.end() ? nullptr : &*found;
}

const Op* Outcome::op(OpRef opened) const {
  const auto& ops = quantized.model.subgraphs[opened.subgraph].ops;
  const auto found = std::ranges::find(ops, opened.op, &Op::origin);
  return found == ops.end() ? nullptr : &*found;
}

std::shared_ptr<const Outcome> make_outcome(const PreparedModel& model, Settings settings,
                                            Quantized quantized) {
  Outcome outcome{std::move(settings), std::move(quantized)};
  outcome.bytes = tflite_size(outcome.quantized.model);
  const auto obstacles = export_obstacles(model, outcome.quantized);
  outcome.obstacles = {obstacles.begin(), obstacles.end()};
  return std::make_shared<const Outcome>(std::move(outcome));
}

QString Snapshot::missing_plan() const {
  if (recipe_fault.isEmpty()) return "Planning…";
  return "There is no plan: " + recipe_fault + ". Undo, or correct the recipe under Rules.";
}

}  // namespace ql::ui
