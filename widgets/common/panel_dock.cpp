#include "widgets/common/panel_dock.h"

#include <QBoxLayout>
#include <QStackedWidget>
#include <QTabBar>

#include "widgets/common/controls.h"
#include "widgets/common/panel.h"

namespace ql::ui {

PanelDock::PanelDock(const QString& name, std::vector<Panel*> panels)
    : QDockWidget(name),
      panels_(std::move(panels)),
      tabs_(new QTabBar),
      pages_(new QStackedWidget) {
  setObjectName(name);
  tabs_->setExpanding(false);
  tabs_->setFocusPolicy(Qt::TabFocus);
  for (Panel* panel : panels_) {
    tabs_->addTab(panel->caption());
    pages_->addWidget(panel);
  }
  connect(tabs_, &QTabBar::currentChanged, pages_, &QStackedWidget::setCurrentIndex);
  connect(tabs_, &QTabBar::tabBarClicked, this, [this](int index) {
    if (index >= 0) Q_EMIT tab_clicked(panels_[index]);
  });

  auto* bar = new QWidget;
  auto* row = new QHBoxLayout(bar);
  row->setContentsMargins(4, 0, 4, 0);
  row->addWidget(tabs_);
  row->addStretch(1);
  row->addWidget(icon_button("close", "Hide; the View menu brings it back", [this] { close(); }));
  setTitleBarWidget(bar);
  setWidget(pages_);
}

Panel* PanelDock::current() const { return panels_[tabs_->currentIndex()]; }

void PanelDock::turn_to(Panel* panel) {
  const int index = pages_->indexOf(panel);
  if (index >= 0) tabs_->setCurrentIndex(index);
}

void PanelDock::update_captions() {
  for (int index = 0; index < tabs_->count(); ++index) {
    const QString caption = panels_[index]->caption();
    if (tabs_->tabText(index) != caption) tabs_->setTabText(index, caption);
  }
}

}  // namespace ql::ui
