#pragma once

#include <QFrame>

class QLabel;

namespace ql::ui {

/// Says why something was refused, above the graph, without stopping the user's work.
class Notice : public QFrame {
  Q_OBJECT

 public:
  Notice();

  void show_refusal(const QString& cause);
  QString text() const;

 private:
  QLabel* text_;
};

}  // namespace ql::ui
