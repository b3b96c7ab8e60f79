#pragma once

#include "widgets/common/panel.h"

namespace ql::ui {

/// What stops an export, what the guards changed, and rules that decide nothing.
class ProblemsPanel : public Panel {
  Q_OBJECT

 public:
  ProblemsPanel();

  QString caption() const override;

 protected:
  void refresh(Changes changes) override;

 private:
  Sheet* sheet_;
};

struct Problem {
  bool stops_export = false;
  Reason reason;
};

/// The worst first.
std::vector<Problem> problems_of(const Snapshot& snapshot);

/// Writes a card for each of the first ones.
void add_problems(Sheet& sheet, const Model& model, const std::vector<Problem>& problems);

}  // namespace ql::ui
