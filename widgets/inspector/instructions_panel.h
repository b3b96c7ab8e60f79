#pragma once

#include "widgets/common/panel.h"

namespace ql::ui {

/// What will happen to the selected tensor and why: the steps that add something first, then who
/// writes it, what each reader asks for and gets, and the steps that were optimised away.
class InstructionsPanel : public Panel {
  Q_OBJECT

 public:
  InstructionsPanel();

 protected:
  void refresh(Changes changes) override;

 private:
  void show_tensor(TensorRef ref);
  void show_operands(OpId op);
  void show_step(const Instruction& step, bool eliminated);
  void show_readers(const TensorPlan& plan);
  void show_existing_quantize(TensorId tensor);
  QString reader_link(ConsumerOperand consumer);

  Sheet* sheet_;
};

}  // namespace ql::ui
