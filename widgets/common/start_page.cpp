#include "widgets/common/start_page.h"

#include <QBoxLayout>
#include <QLabel>
#include <QPainter>
#include <QPushButton>

#include "widgets/common/sheet.h"
#include "widgets/common/theme.h"
#include "widgets/common/wording.h"

namespace ql::ui {

StartPage::StartPage() : drop_zone_(new QWidget), column_(new QVBoxLayout(this)) {
  auto* logo = new QLabel;
  logo->setPixmap(icon("quantloupe").pixmap({64, 64}, devicePixelRatioF()));
  auto* name = new QLabel("<span style='font-size:22px; font-weight:600'>Quantloupe</span>");
  auto* buttons = new QHBoxLayout;
  buttons->addStretch(1);
  buttons->addWidget(push_button(
      "Open a model…", [this] { Q_EMIT open_requested(); }, true));
  buttons->addWidget(push_button("Open the example", [this] { Q_EMIT example_requested(); }));
  buttons->addStretch(1);
  auto* zone = new QVBoxLayout(drop_zone_);
  zone->setContentsMargins(30, 36, 30, 36);
  zone->setSpacing(10);
  for (QLabel* label :
       {logo, name, plain_label("Drop a .tflite model or a .qloupe project here.", true)}) {
    zone->addWidget(label, 0, Qt::AlignHCenter);
  }
  zone->addSpacing(10);
  zone->addLayout(buttons);
  drop_zone_->setFixedWidth(520);
  column_->addStretch(2);
  column_->addWidget(drop_zone_, 0, Qt::AlignHCenter);
  column_->addStretch(3);
}

void StartPage::offer(const std::vector<std::pair<QString, std::vector<Choice>>>& lists) {
  if (lists_ != nullptr) {
    lists_->hide();
    lists_->deleteLater();
  }
  lists_ = new QWidget;
  lists_->setFixedWidth(drop_zone_->maximumWidth());
  lists_->setStyleSheet(
      "QPushButton { text-align: left; padding: 4px 6px; }"
      "QPushButton:!hover:!focus { background: transparent; border-color: transparent; }");
  auto* rows = new QVBoxLayout(lists_);
  rows->setSpacing(2);
  for (const auto& [heading, choices] : lists) {
    if (choices.empty()) continue;
    rows->addSpacing(10);
    rows->addWidget(plain_label(heading, true));
    for (const Choice& choice : choices) {
      QPushButton* button = push_button(without_mnemonic(choice.text), choice.take);
      button->setIcon(icon("open"));
      button->setToolTip(choice.tooltip());
      rows->addWidget(button);
    }
  }
  column_->insertWidget(2, lists_, 0, Qt::AlignHCenter);
}

void StartPage::paintEvent(QPaintEvent*) {
  QPainter painter(this);
  painter.fillRect(rect(), theme().canvas);
  painter.setRenderHint(QPainter::Antialiasing);
  painter.setPen(QPen(theme().line, 1.2, Qt::DashLine));
  painter.setBrush(theme().surface);
  painter.drawRoundedRect(drop_zone_->geometry(), 12, 12);
}

}  // namespace ql::ui
