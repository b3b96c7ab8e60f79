#pragma once

#include <QComboBox>
#include <functional>
#include <vector>

class QPushButton;
class QToolButton;

namespace ql::ui {

QToolButton* icon_button(const QString& icon_name, const QString& tip,
                         std::function<void()> action);
/// `primary` marks the one button that a page leads to.
QPushButton* push_button(const QString& text, std::function<void()> action, bool primary = false);

/// One thing that the user can choose, in a menu, a drop-down list or a row of buttons.
struct Choice {
  QString text;
  std::function<void()> take;
  bool current = false;
  /// Why it cannot be chosen; empty if it can.
  QString obstacle;
  QString help;

  QString tooltip() const;
};

/// A drop-down list of choices. It acts only on the user's own choosing, and ignores the wheel so
/// that scrolling past it edits nothing.
class ChoiceBox : public QComboBox {
  Q_OBJECT

 public:
  explicit ChoiceBox(const QString& name, std::vector<Choice> choices = {});
  void set_choices(std::vector<Choice> choices);

 protected:
  void wheelEvent(QWheelEvent* event) override;

 private:
  std::vector<Choice> choices_;
};

}  // namespace ql::ui
