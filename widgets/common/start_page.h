#pragma once

#include <QWidget>

#include "widgets/common/controls.h"

class QBoxLayout;

namespace ql::ui {

/// What the window shows while nothing is open.
class StartPage : public QWidget {
  Q_OBJECT

 public:
  StartPage();

  /// Lists each under its heading; an empty list is left out.
  void offer(const std::vector<std::pair<QString, std::vector<Choice>>>& lists);

 Q_SIGNALS:
  void open_requested();
  void example_requested();

 protected:
  void paintEvent(QPaintEvent* event) override;

 private:
  QWidget* drop_zone_;
  QWidget* lists_ = nullptr;
  QBoxLayout* column_;
};

}  // namespace ql::ui
