#pragma once

#include "widgets/common/panel.h"
#include "widgets/common/tuning.h"

class QLabel;
class QPushButton;

namespace ql::ui {

class Table;
class TableModel;

/// The outputs' SNR with one op quantized, for each op and precision.
class SensitivityPanel : public Panel {
  Q_OBJECT

 public:
  SensitivityPanel();

  void set_running(bool running);

 Q_SIGNALS:
  void measure_requested();
  void stop_requested();

 protected:
  void refresh(Changes changes) override;

 private:
  void update_button();
  void sort_rows();
  void mark_selection();

  TableModel* cells_;
  Table* table_;
  QLabel* note_;
  QPushButton* start_;
  std::shared_ptr<const Sensitivity> measured_;
  std::vector<const SensitivityTable::Row*> rows_;
  bool running_ = false;
};

}  // namespace ql::ui
