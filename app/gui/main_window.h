#pragma once

#include <QMainWindow>

#include "app/gui/document.h"
#include "app/gui/file_commands.h"

class QPushButton;
class QStackedWidget;

namespace ql::ui {

class ErrorsPanel;
class GraphPanel;
class Notice;
class OutlinePanel;
class OutputsPanel;
class Panel;
class PanelDock;
class PassesPanel;
class RulesPanel;
class SensitivityPanel;
class StartPage;
class StatusBar;
class TunePanel;

/// Joins the document to the panels: it hands them each new snapshot, and passes their requests on.
class MainWindow : public QMainWindow {
  Q_OBJECT

 public:
  MainWindow();
  ~MainWindow() override;

  Document& document() { return document_; }
  FileCommands& files() { return files_; }
  GraphPanel& graph() { return *graph_; }

 protected:
  void closeEvent(QCloseEvent* event) override;
  void dragEnterEvent(QDragEnterEvent* event) override;
  void dropEvent(QDropEvent* event) override;

 private:
  void add_docks();
  void arrange_docks();
  void connect_panel(Panel* panel);
  void connect_searches();
  void present();
  void leave_start_page();
  void update_title();
  /// Selects, and brings the selection into view.
  void go_to(const Selection& selection);
  void follow(const Phrase::Link& target);
  void raise_panel(Panel* panel);
  /// Heightens the lists for a panel that is cramped in their usual strip.
  void make_room_for(Panel* panel);

  // These are in menus.cpp.
  void add_tool_bar();
  void add_file_menu();
  void add_edit_menu();
  void add_view_menu();
  void add_model_menu();
  void add_help_menu();
  /// An action that is enabled only while a model is open.
  QAction* add_command(QMenu* menu, const QString& text, const QKeySequence& keys,
                       std::function<void()> action);
  void fill_data_menu(QMenu* menu);
  /// The five schemes for the selection; empty if there is nothing to edit.
  std::vector<Choice> scheme_choices();
  /// Makes the selected ops that came quantized float, so that the recipe applies to them.
  void redo_selected_ops();
  void show_graph_menu(const QPoint& position);
  void update_tool_bar();
  /// Every section of the bundle; only the models can be chosen.
  std::vector<Choice> section_choices();

  Document document_;
  FileCommands files_;
  StartPage* start_;
  GraphPanel* graph_;
  QStackedWidget* pages_;
  Notice* notice_;
  StatusBar* status_;
  OutlinePanel* outline_;
  Panel* properties_;
  Panel* recipe_;
  Panel* instructions_;
  RulesPanel* rules_;
  OutputsPanel* outputs_;
  ErrorsPanel* errors_;
  SensitivityPanel* sensitivity_;
  TunePanel* tune_;
  PassesPanel* passes_;
  PanelDock* outline_dock_ = nullptr;
  PanelDock* inspector_dock_ = nullptr;
  PanelDock* histogram_dock_ = nullptr;
  PanelDock* lists_dock_ = nullptr;
  std::vector<PanelDock*> docks_;
  QToolBar* tools_ = nullptr;
  QPushButton* data_button_ = nullptr;
  QPushButton* quantize_button_ = nullptr;
  ChoiceBox* sections_ = nullptr;
  QAction* sections_slot_ = nullptr;
  ChoiceBox* presets_ = nullptr;
  ChoiceBox* targets_ = nullptr;
  std::vector<QAction*> commands_;
  /// Those that the graph's own menu repeats.
  QList<QAction*> selection_commands_;
  std::shared_ptr<const Settings> tool_bar_settings_;
  Selection presented_;
  /// The user chose Properties, so selecting does not turn to Recipe or Instructions.
  bool browsing_ = false;
  bool may_close_ = false;
};

}  // namespace ql::ui
