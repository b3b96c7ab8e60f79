#pragma once

#include "widgets/common/controls.h"
#include "widgets/common/panel.h"

namespace ql::ui {

/// Edits the scheme of the selected ops, and shows which rule decides it and which ones lost.
/// With nothing selected it edits the model-wide settings.
class RecipePanel : public Panel {
  Q_OBJECT

 public:
  RecipePanel();

 protected:
  void refresh(Changes changes) override;

 private:
  using Fields = std::vector<std::pair<QString, std::vector<Choice>>>;

  void show_whole_model();
  void show_tensors();
  void show_ops(const std::vector<OpRef>& ops);
  void show_rules(OpRef op);
  void add_buttons(const std::vector<Choice>& choices);
  void add_fields(const Fields& fields);

  Sheet* sheet_;
};

/// The ops whose scheme a selection edits. For a tensor they are its producer or, for a constant,
/// its readers.
std::vector<OpRef> edited_ops(const PreparedModel& model, const Selection& selection);

}  // namespace ql::ui
