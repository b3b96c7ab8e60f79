#pragma once

#include "widgets/common/panel.h"

namespace ql::ui {

class Table;
class TableModel;

/// Every requantize, copy, float island and change between float and integers in the plan.
class ConversionsPanel : public Panel {
  Q_OBJECT

 public:
  ConversionsPanel();

  QString caption() const override;

 protected:
  void refresh(Changes changes) override;

 private:
  TableModel* rows_;
  Table* table_;
};

}  // namespace ql::ui
