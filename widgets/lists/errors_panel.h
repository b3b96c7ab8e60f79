#pragma once

#include "widgets/common/job.h"
#include "widgets/common/panel.h"

class QLabel;
class QSpinBox;
class QStackedWidget;

namespace ql::ui {

class ChoiceBox;
class SeriesPlot;
class Table;
class TableModel;

/// Each op's own and accumulated error as a table and a plot, and one sample's outputs from both
/// models.
class ErrorsPanel : public Panel {
  Q_OBJECT

 public:
  ErrorsPanel();

  /// The table in its present order.
  QString csv() const;

 protected:
  void refresh(Changes changes) override;

 private:
  void sort_rows();
  void plot_layers();
  void plot_sample();
  void choose_view(int output);
  void mark_selection();

  TableModel* cells_;
  Table* table_;
  SeriesPlot* layers_;
  SeriesPlot* outputs_;
  QStackedWidget* plots_;
  ChoiceBox* views_;
  QSpinBox* sample_;
  QLabel* summary_;
  QWidget* side_;
  std::shared_ptr<const Comparison> comparison_;
  std::vector<const OpComparison*> rows_;
  /// The output whose values are plotted; -1 for the errors by op.
  int output_ = -1;
  Job running_{this};
};

}  // namespace ql::ui
