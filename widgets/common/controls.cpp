#include "widgets/common/controls.h"

#include <QAbstractItemView>
#include <QPushButton>
#include <QStandardItemModel>
#include <QStyledItemDelegate>
#include <QToolButton>
#include <QWheelEvent>

#include "widgets/common/theme.h"
#include "widgets/common/wording.h"

namespace ql::ui {

QToolButton* icon_button(const QString& icon_name, const QString& tip,
                         std::function<void()> action) {
  auto* button = new QToolButton;
  button->setIcon(icon(icon_name));
  button->setToolTip(tip);
  button->setAccessibleName(tip);
  button->setFocusPolicy(Qt::TabFocus);
  QObject::connect(button, &QToolButton::clicked, button, std::move(action));
  return button;
}

QPushButton* push_button(const QString& text, std::function<void()> action, bool primary) {
  auto* button = new QPushButton(text);
  button->setAccessibleName(text);
  button->setProperty("primary", primary);
  button->setAutoDefault(false);
  button->setFocusPolicy(Qt::TabFocus);
  QObject::connect(button, &QPushButton::clicked, button, std::move(action));
  return button;
}

QString Choice::tooltip() const {
  return plain_tooltip(obstacle.isEmpty() ? help : "Not available: " + obstacle + '.');
}

ChoiceBox::ChoiceBox(const QString& name, std::vector<Choice> choices) {
  setAccessibleName(name);
  setFocusPolicy(Qt::StrongFocus);
  setItemDelegate(new QStyledItemDelegate(this));
  setSizeAdjustPolicy(QComboBox::AdjustToContents);
  setMaxVisibleItems(20);
  set_choices(std::move(choices));
  connect(this, &QComboBox::activated, this, [this](int index) {
    // A copy, since taking a choice may replace them all.
    const Choice choice = choices_[index];
    if (!choice.current && choice.take) choice.take();
  });
}

void ChoiceBox::set_choices(std::vector<Choice> choices) {
  choices_ = std::move(choices);
  clear();
  int current = -1;
  for (const Choice& choice : choices_) {
    if (choice.current) current = count();
    auto* item = new QStandardItem(choice.text);
    item->setToolTip(choice.tooltip());
    item->setEnabled(choice.obstacle.isEmpty());
    item->setSizeHint(
        {fontMetrics().horizontalAdvance(choice.text) + 24, fontMetrics().height() + 8});
    static_cast<QStandardItemModel*>(model())->appendRow(item);
  }
  setCurrentIndex(current);
  view()->setMinimumWidth(view()->sizeHintForColumn(0));
}

void ChoiceBox::wheelEvent(QWheelEvent* event) { event->ignore(); }

}  // namespace ql::ui
