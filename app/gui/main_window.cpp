#include "app/gui/main_window.h"

#include <QBoxLayout>
#include <QCloseEvent>
#include <QMimeData>
#include <QScreen>
#include <QSettings>
#include <QStackedWidget>
#include <QToolBar>

#include "app/gui/notice.h"
#include "app/gui/reload_offer.h"
#include "app/gui/status_bar.h"
#include "widgets/common/panel_dock.h"
#include "widgets/common/start_page.h"
#include "widgets/common/wording.h"
#include "widgets/graph/graph_panel.h"
#include "widgets/inspector/instructions_panel.h"
#include "widgets/inspector/properties_panel.h"
#include "widgets/lists/conversions_panel.h"
#include "widgets/lists/errors_panel.h"
#include "widgets/lists/outline_panel.h"
#include "widgets/lists/problems_panel.h"
#include "widgets/outputs/outputs_panel.h"
#include "widgets/passes/passes_panel.h"
#include "widgets/plots/histogram_panel.h"
#include "widgets/recipe/recipe_panel.h"
#include "widgets/recipe/rules_panel.h"
#include "widgets/search/sensitivity_panel.h"
#include "widgets/search/tune_panel.h"

namespace ql::ui {
namespace {

std::vector<Job*> jobs_to_show(Document& document, GraphPanel& graph) {
  std::vector<Job*> jobs = document.jobs();
  jobs.insert(jobs.begin() + 1, &graph.layout_job());
  return jobs;
}

}  // namespace

MainWindow::MainWindow()
    : document_(this),
      files_(document_, this),
      start_(new StartPage),
      graph_(new GraphPanel),
      pages_(new QStackedWidget),
      notice_(new Notice),
      status_(new StatusBar(jobs_to_show(document_, *graph_))),
      outline_(new OutlinePanel),
      properties_(new PropertiesPanel),
      recipe_(new RecipePanel),
      instructions_(new InstructionsPanel),
      rules_(new RulesPanel),
      outputs_(new OutputsPanel),
      errors_(new ErrorsPanel),
      sensitivity_(new SensitivityPanel),
      tune_(new TunePanel),
      passes_(new PassesPanel) {
  setWindowIcon(icon("quantloupe"));
  setAcceptDrops(true);
  pages_->addWidget(start_);
  pages_->addWidget(graph_);
  setCentralWidget(new QWidget);
  auto* column = new QVBoxLayout(centralWidget());
  column->setContentsMargins({});
  column->setSpacing(0);
  column->addWidget(new ReloadOffer(document_));
  column->addWidget(notice_);
  column->addWidget(pages_, 1);
  setStatusBar(status_);
  add_docks();
  add_tool_bar();
  add_file_menu();
  add_edit_menu();
  add_view_menu();
  add_model_menu();
  add_help_menu();

  connect_panel(graph_);
  connect_searches();
  connect(passes_, &PassesPanel::pass_requested, &document_, &Document::apply_pass);
  connect(outputs_, &OutputsPanel::data_requested, &document_, &Document::set_data);
  connect(graph_, &GraphPanel::picked, &document_, &Document::select);
  connect(graph_, &GraphPanel::outcome_needed, &document_, &Document::quantize);
  connect(&document_, &Document::failed, graph_, &GraphPanel::stop_awaiting_outcome);
  connect(status_, &StatusBar::cancel_requested, graph_, &GraphPanel::stop_awaiting_outcome);
  connect(start_, &StartPage::open_requested, &files_, &FileCommands::ask_and_open);
  connect(start_, &StartPage::example_requested, &files_, &FileCommands::open_example);
  connect(status_, &StatusBar::cancel_requested, &document_, &Document::cancel_jobs);
  connect(&files_, &FileCommands::link_followed, this, &MainWindow::follow);
  connect(&document_, &Document::changed, this, &MainWindow::present);
  connect(&document_, &Document::opened, this, &MainWindow::update_title);
  connect(&document_, &Document::wrote, status_, &StatusBar::announce);
  connect(&document_, &Document::noted, status_, &StatusBar::announce);
  connect(&document_, &Document::wrote, notice_, &QWidget::hide);
  connect(&document_, &Document::opened, notice_, &QWidget::hide);
  connect(&document_.undo_stack(), &QUndoStack::indexChanged, notice_, &QWidget::hide);
  connect(&document_.undo_stack(), &QUndoStack::cleanChanged, this, &MainWindow::update_title);
  connect(&document_, &Document::failed, notice_, &Notice::show_refusal);
  connect(&graph_->layout_job(), &Job::failed, notice_, &Notice::show_refusal);

  start_->offer(
      {{"After an unexpected end", files_.recoverable_edits()}, {"Recent", files_.recent_files()}});
  if (!restoreGeometry(QSettings().value("geometry").toByteArray())) {
    resize(QSize(1500, 940).boundedTo(screen()->availableSize()));
  }
  update_title();
}

// The document dies before the widgets do, and its undo stack signals as it goes.
MainWindow::~MainWindow() {
  document_.undo_stack().disconnect();
  for (Job* job : document_.jobs()) job->disconnect();
}

void MainWindow::add_docks() {
  outline_dock_ = new PanelDock("Outline", {outline_});
  inspector_dock_ = new PanelDock("Inspector", {properties_, recipe_, instructions_});
  histogram_dock_ = new PanelDock("Histogram", {new HistogramPanel});
  lists_dock_ = new PanelDock("Lists", {new ConversionsPanel, rules_, new ProblemsPanel, outputs_,
                                        errors_, sensitivity_, tune_, passes_});
  docks_ = {outline_dock_, inspector_dock_, histogram_dock_, lists_dock_};
  setCorner(Qt::BottomRightCorner, Qt::RightDockWidgetArea);
  setDockOptions(AnimatedDocks | AllowNestedDocks);
  for (PanelDock* dock : docks_) {
    addDockWidget(Qt::LeftDockWidgetArea, dock);
    dock->hide();
    for (Panel* panel : dock->panels()) connect_panel(panel);
  }
  connect(inspector_dock_, &PanelDock::tab_clicked, this,
          [this](Panel* panel) { browsing_ = panel == properties_; });
  connect(lists_dock_, &PanelDock::tab_clicked, this, &MainWindow::make_room_for);
}

void MainWindow::arrange_docks() {
  addDockWidget(Qt::LeftDockWidgetArea, outline_dock_);
  addDockWidget(Qt::RightDockWidgetArea, inspector_dock_);
  addDockWidget(Qt::RightDockWidgetArea, histogram_dock_);
  addDockWidget(Qt::BottomDockWidgetArea, lists_dock_);
  for (PanelDock* dock : docks_) {
    dock->setFloating(false);
    dock->show();
  }
  const int line = fontMetrics().height();
  resizeDocks({outline_dock_, inspector_dock_}, {14 * line, 29 * line}, Qt::Horizontal);
  resizeDocks({inspector_dock_, histogram_dock_, lists_dock_},
              {height() * 62 / 100, height() * 28 / 100, std::max(height() / 5, 12 * line)},
              Qt::Vertical);
}

void MainWindow::connect_panel(Panel* panel) {
  connect(panel, &Panel::selection_requested, this, &MainWindow::go_to);
  connect(panel, &Panel::link_followed, this, &MainWindow::follow);
  connect(panel, &Panel::edit_requested, &document_, &Document::edit);
  connect(panel, &Panel::settings_requested, &document_, &Document::set_settings);
  connect(panel, &Panel::highlight_requested, graph_, &GraphPanel::highlight);
}

void MainWindow::connect_searches() {
  Job* tuning = &document_.tuning_job();
  Job* measuring = &document_.sensitivity_job();
  connect(tune_, &TunePanel::tune_requested, &document_, &Document::tune);
  connect(tune_, &TunePanel::tune_requested, notice_, &QWidget::hide);
  connect(tune_, &TunePanel::stop_requested, tuning, &Job::cancel);
  connect(tuning, &Job::changed, this, [=, this] { tune_->set_running(tuning->running()); });
  connect(sensitivity_, &SensitivityPanel::measure_requested, &document_,
          &Document::measure_sensitivity);
  connect(sensitivity_, &SensitivityPanel::stop_requested, measuring, &Job::cancel);
  connect(measuring, &Job::changed, this,
          [=, this] { sensitivity_->set_running(measuring->running()); });
  connect(graph_, &GraphPanel::sensitivity_needed, this, [=, this] {
    if (!measuring->running() && !tuning->running()) document_.measure_sensitivity();
  });
}

void MainWindow::present() {
  if (!document_.is_open()) return;
  const Snapshot& snapshot = document_.snapshot();
  const Selection& selection = document_.selection();
  if (pages_->currentWidget() == start_) leave_start_page();
  Panel* wanted = inspector_dock_->current();
  if (std::exchange(presented_, selection) != selection && !browsing_) {
    const bool one_tensor = selection.tensor.valid() && selection.more_tensors.empty();
    wanted = selection.empty() ? properties_ : one_tensor ? instructions_ : recipe_;
  }
  outputs_->set_data(document_.project().data);
  passes_->set_applied(document_.project().passes);
  // In this order neither panel draws a page that is replaced at once.
  wanted->present(snapshot, selection);
  inspector_dock_->turn_to(wanted);
  graph_->present(snapshot, selection);
  for (PanelDock* dock : docks_) {
    for (Panel* panel : dock->panels()) panel->present(snapshot, selection);
    dock->update_captions();
  }
  status_->present(snapshot);
  update_tool_bar();
  update_title();
}

void MainWindow::leave_start_page() {
  pages_->setCurrentWidget(graph_);
  arrange_docks();
  restoreState(QSettings().value("docks").toByteArray());
  tools_->show();
  for (QAction* command : commands_) command->setEnabled(true);
  graph_->view().setFocus();
}

void MainWindow::update_title() {
  const auto& file =
      document_.project_file().empty() ? document_.project().model : document_.project_file();
  const QString name = shown(file.filename().string()).replace("[*]", "[*][*]");
  setWindowTitle(document_.is_open() ? name + " [*]— Quantloupe" : "Quantloupe[*]");
  setWindowModified(!document_.undo_stack().isClean());
}

void MainWindow::go_to(const Selection& selection) {
  document_.select(selection);
  graph_->reveal_selection();
}

void MainWindow::follow(const Phrase::Link& target) {
  if (const auto* tensor = std::get_if<TensorRef>(&target)) go_to(Selection::of(*tensor));
  if (const auto* rule = std::get_if<RuleId>(&target)) {
    raise_panel(rules_);
    rules_->show_rule(*rule);
  }
  const auto* op = std::get_if<OpRef>(&target);
  if (op == nullptr) return;
  if (op->op.valid()) return go_to(Selection::of(*op));
  const Subgraph& graph = document_.snapshot().model().subgraphs[op->subgraph];
  const std::vector<TensorId>& ports = op->op == kInputOp ? graph.inputs : graph.outputs;
  if (!ports.empty()) go_to(Selection::of({op->subgraph, ports.front()}));
}

void MainWindow::raise_panel(Panel* panel) {
  for (PanelDock* dock : docks_) {
    if (!dock->isAncestorOf(panel)) continue;
    dock->turn_to(panel);
    dock->show();
  }
  make_room_for(panel);
}

void MainWindow::make_room_for(Panel* panel) {
  const int wanted = 16 * fontMetrics().height();
  const bool cramped =
      panel == outputs_ || panel == tune_ || panel == sensitivity_ || panel == passes_;
  if (cramped && lists_dock_->height() < wanted) resizeDocks({lists_dock_}, {wanted}, Qt::Vertical);
}

void MainWindow::closeEvent(QCloseEvent* event) {
  if (!may_close_ && !document_.undo_stack().isClean()) {
    event->ignore();
    return files_.settle_unsaved_edits([this] {
      may_close_ = true;
      QMetaObject::invokeMethod(this, &QWidget::close, Qt::QueuedConnection);
    });
  }
  QSettings settings;
  settings.setValue("geometry", saveGeometry());
  if (document_.is_open()) settings.setValue("docks", saveState());
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
  const QList<QUrl> urls = event->mimeData()->urls();
  if (!urls.isEmpty() && std::ranges::all_of(urls, &QUrl::isLocalFile))
    event->acceptProposedAction();
}

void MainWindow::dropEvent(QDropEvent* event) {
  std::vector<std::filesystem::path> paths;
  for (const QUrl& url : event->mimeData()->urls()) {
    paths.push_back(to_path(url.adjusted(QUrl::StripTrailingSlash).toLocalFile()));
  }
  if (!paths.empty()) files_.take_dropped(paths);
}

}  // namespace ql::ui
