#pragma once

#include <QStatusBar>
#include <QTimer>

#include "widgets/common/snapshot.h"

class QLabel;
class QProgressBar;

namespace ql::ui {

class Job;

/// The plan's headline figures, and the progress of whatever job is running.
class StatusBar : public QStatusBar {
  Q_OBJECT

 public:
  /// `jobs` are in the order in which they matter to the user.
  explicit StatusBar(std::vector<Job*> jobs);

  void present(const Snapshot& snapshot);
  /// Good news, for a few seconds.
  void announce(const QString& message);

 Q_SIGNALS:
  void cancel_requested();

 private:
  void show_progress();

  std::vector<Job*> jobs_;
  QLabel* figures_;
  QLabel* news_;
  QWidget* activity_;
  QLabel* stage_;
  QProgressBar* progress_;
  /// Work that is over in a blink shows nothing.
  QTimer patience_;
  QTimer news_timer_;
};

}  // namespace ql::ui
