#include "widgets/graph/overlay.h"

#include "widgets/common/wording.h"

namespace ql::ui {
namespace {

/// "w8a8", "int16", "dyn w4": what fits beside an op's type.
QString badge_of(const OpPlan& op) {
  if (op.removed || op.reason.cause == Cause::kNothingToDo) return {};
  const Scheme& scheme = op.scheme;
  QString text = scheme.weights ? QString("w%1").arg(scheme.weights->bits) : "";
  if (scheme.mode() == Mode::kFloat) {
    text = "float";
  } else if (scheme.activations) {
    text += (scheme.weights ? "a" : "int") + QString::number(scheme.activations->bits);
  } else if (scheme.mode() == Mode::kDynamic) {
    text = "dyn " + text;
  }
  return op.repaired ? "⚠ " + text : text;
}

OperandNote planned_operand(const TensorPlan& plan, DataType stored, ConsumerOperand consumer) {
  OperandNote note{stored};
  for (const Instruction& step : plan.instructions) {
    if (std::ranges::count(step.consumers, consumer) == 0) continue;
    if (step.transformation == Transformation::kQuantizeTensor) note.type = step.form.type;
    if (step_name(step).empty() || note.costly) continue;
    note.step = shown(step_name(step));
    note.costly = step.requantizes || step.copies();
  }
  return note;
}

}  // namespace

std::shared_ptr<const Model> model_at(const Snapshot& snapshot, Stage stage) {
  if (stage == Stage::kExported) return {snapshot.outcome, &snapshot.outcome->quantized.model};
  return {snapshot.prepared, &snapshot.model()};
}

std::shared_ptr<const Overlay> make_overlay(const Snapshot& snapshot,
                                            const layout::Diagram& diagram, Stage stage,
                                            ColourBy colour_by) {
  const SubgraphId id = diagram.request.subgraph;
  const auto own_type = [model = diagram.request.model, id](TensorId tensor) {
    return model->tensor({id, tensor}).type;
  };
  const auto stored_type = [=, prepared = snapshot.prepared](TensorId tensor) {
    if (stage == Stage::kExported || !prepared->is_constant({id, tensor})) return own_type(tensor);
    return prepared->model().tensor(prepared->stored({id, tensor})).type;
  };
  Overlay overlay{
      make_colouring(snapshot, diagram, colour_by), [](OpId) { return QString(); }, own_type,
      [=](TensorId tensor, ConsumerOperand) { return OperandNote{stored_type(tensor)}; }};
  if (const auto assessment = snapshot.assessment; assessment && stage == Stage::kPlan) {
    overlay.badge = [=](OpId op) { return badge_of(assessment->plan.op({id, op})); };
    overlay.produced_type = [=](TensorId tensor) {
      const Form& form = assessment->plan.tensor({id, tensor}).produced;
      return form.quantized() ? form.type : own_type(tensor);
    };
    overlay.operand = [=](TensorId tensor, ConsumerOperand consumer) {
      return planned_operand(assessment->plan.tensor({id, tensor}), stored_type(tensor), consumer);
    };
  }
  return std::make_shared<const Overlay>(std::move(overlay));
}

}  // namespace ql::ui
