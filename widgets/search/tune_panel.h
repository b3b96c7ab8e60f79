#pragma once

#include "widgets/common/panel.h"
#include "widgets/common/tuning.h"

class QDoubleSpinBox;
class QLabel;
class QPushButton;
class QStackedWidget;

namespace ql::ui {

class ChoiceBox;
class FrontPlot;

/// Takes a goal for the search, and shows the recipes that it found as size against error.
class TunePanel : public Panel {
  Q_OBJECT

 public:
  TunePanel();

  void set_running(bool running);

 Q_SIGNALS:
  void tune_requested(const ql::TuneGoal& goal);
  void stop_requested();

 protected:
  void refresh(Changes changes) override;

 private:
  enum Aim { kSize, kSnr, kTop1Drop };

  void choose_aim(Aim aim);
  void show_aims();
  TuneGoal goal() const;
  void update_button();
  void show_tuning();
  void load(size_t point);

  ChoiceBox* aims_;
  QDoubleSpinBox* limit_;
  QDoubleSpinBox* ram_;
  QPushButton* start_;
  Sheet* verdict_;
  QLabel* message_;
  FrontPlot* plot_;
  QStackedWidget* pages_;
  Aim aim_ = kSize;
  /// By aim, in KiB, decibels and points. The size is 0 until there is a plan to suggest one.
  std::array<double, 3> limits_ = {0, 30, 1};
  bool running_ = false;
};

}  // namespace ql::ui
