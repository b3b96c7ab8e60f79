#pragma once

#include "widgets/common/job.h"
#include "widgets/common/panel.h"

class QLabel;
class QStackedWidget;

namespace ql::ui {

class ChoiceBox;
class RangePlot;

/// The values of the selected tensor, or of the selected op's result, with its planned range.
/// Dragging a handle or choosing a method pins the range.
class HistogramPanel : public Panel {
  Q_OBJECT

 public:
  HistogramPanel();

 protected:
  void refresh(Changes changes) override;

 private:
  /// How the plan puts the tensor on one grid.
  struct Fit {
    ScaleAndZeroPoint parameters;
    Grid grid;
    bool symmetric = false;
    /// Refinement rescales its channels, and this is the fit without that.
    bool equalised = false;
  };
  struct Subject {
    std::shared_ptr<const PreparedModel> model;
    TensorRef tensor;
    bool operator==(const Subject&) const = default;
  };

  TensorId chosen_tensor() const;
  std::optional<Fit> planned_fit() const;
  void count_constant();
  void show_message(const QString& text);
  void show_values(std::shared_ptr<const TensorStatistics> values);
  void describe_fit(const Fit& fit);
  void offer_methods(const Fit& fit);
  void drag(Range range, bool finished);

  RangePlot* plot_;
  QLabel* message_;
  QStackedWidget* pages_;
  QLabel* readout_;
  QLabel* extremes_;
  ChoiceBox* methods_;
  Subject subject_;
  Subject plotted_;
  std::shared_ptr<const TensorStatistics> values_;
  Job counting_{this};
  Job comparing_{this};
};

}  // namespace ql::ui
