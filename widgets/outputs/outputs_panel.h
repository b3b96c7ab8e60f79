#pragma once

#include "core/pipeline/project.h"
#include "widgets/common/panel.h"

class QLabel;

namespace ql::ui {

class SeriesPlot;

/// Each output's role and feed, with its error as the application would see it, and that error by
/// sample or against time.
class OutputsPanel : public Panel {
  Q_OBJECT

 public:
  OutputsPanel();

  /// Call this before present(), since feeds are kept with the data.
  void set_data(const std::vector<DataSource>& data) { data_ = data; }

 Q_SIGNALS:
  void data_requested(const std::vector<ql::DataSource>& data, const QString& description);

 protected:
  void refresh(Changes changes) override;

 private:
  void add_outputs();
  QString figures_of(const OutputComparison& output) const;
  void plot();

  Sheet* sheet_;
  SeriesPlot* plot_;
  QLabel* axis_;
  QWidget* side_;
  std::vector<DataSource> data_;
  SubgraphId shown_;
};

}  // namespace ql::ui
