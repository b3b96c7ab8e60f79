#pragma once

#include <QDockWidget>
#include <vector>

class QStackedWidget;
class QTabBar;

namespace ql::ui {

class Panel;

/// A dock whose title bar holds the tabs of its panels. The rest of the bar drags it.
class PanelDock : public QDockWidget {
  Q_OBJECT

 public:
  PanelDock(const QString& name, std::vector<Panel*> panels);

  const std::vector<Panel*>& panels() const { return panels_; }
  Panel* current() const;
  /// Does nothing for a panel of another dock.
  void turn_to(Panel* panel);
  void update_captions();

 Q_SIGNALS:
  void tab_clicked(ql::ui::Panel* panel);

 private:
  std::vector<Panel*> panels_;
  QTabBar* tabs_;
  QStackedWidget* pages_;
};

}  // namespace ql::ui
