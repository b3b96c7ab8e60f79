// MainWindow's tool bar and menus.

#include <QActionGroup>
#include <QLabel>
#include <QMenuBar>
#include <QMessageBox>
#include <QPushButton>
#include <QSettings>
#include <QShortcut>
#include <QToolBar>

#include "app/gui/main_window.h"
#include "core/data/entry_points.h"
#include "core/passes/pass.h"
#include "core/support/output_file.h"
#include "core/support/text.h"
#include "widgets/common/panel_dock.h"
#include "widgets/common/sheet.h"
#include "widgets/common/wording.h"
#include "widgets/dialogs/file_dialogs.h"
#include "widgets/graph/graph_panel.h"
#include "widgets/graph/picture.h"
#include "widgets/lists/errors_panel.h"
#include "widgets/lists/outline_panel.h"
#include "widgets/passes/passes_panel.h"
#include "widgets/recipe/recipe_panel.h"
#include "widgets/recipe/scheme_choices.h"
#include "widgets/recipe/tensor_choices.h"
#include "widgets/search/tune_panel.h"

namespace ql::ui {
namespace {

constexpr auto kKeysHelp = R"(<table cellpadding='3'>
<tr><td>Click, Ctrl+click<td>select an op, a line or a constant's row; add an op or a line
<tr><td>Shift+drag<td>select the ops in a rectangle
<tr><td>1, 2, 3, 4, 5<td>make the selection float, int8, int16, dynamic, weight-only
<tr><td>Arrows<td>walk along the lines
<tr><td>Double-click, Enter<td>fold or unfold a scope; open a loop or branch
<tr><td>Drag, wheel<td>move
<tr><td>Ctrl+wheel, pinch<td>zoom
<tr><td>Space, Home, End<td>fit the graph; go to its top or bottom
<tr><td>Ctrl+F, then Enter<td>find, and go to each match
</table>)";

/// `numbered` shows the keys that choose them on the graph.
void add_choices(QMenu* menu, const std::vector<Choice>& choices, bool numbered = false) {
  menu->setToolTipsVisible(true);
  int key = 0;
  for (const Choice& choice : choices) {
    QAction* action = menu->addAction(without_mnemonic(choice.text) +
                                      (numbered ? QString("\t%1").arg(++key) : ""));
    action->setCheckable(choice.current);
    action->setChecked(choice.current);
    action->setEnabled(choice.obstacle.isEmpty());
    action->setToolTip(choice.tooltip());
    if (!choice.current) QObject::connect(action, &QAction::triggered, menu, choice.take);
  }
}

/// A menu that is filled each time it opens.
QMenu* live_menu(const QString& title, QWidget* parent, const std::function<void(QMenu*)>& fill) {
  auto* menu = new QMenu(title, parent);
  QObject::connect(menu, &QMenu::aboutToShow, menu, [menu, fill] {
    menu->clear();
    fill(menu);
    if (menu->isEmpty()) menu->addAction("Nothing here yet")->setEnabled(false);
  });
  return menu;
}

/// Entries of which one is checked. `choose` gets its position.
void add_alternatives(QMenu* menu, const QStringList& names, int current,
                      const std::function<void(int)>& choose) {
  auto* group = new QActionGroup(menu);
  for (int i = 0; i < names.size(); ++i) {
    QAction* action = group->addAction(menu->addAction(names[i], menu, std::bind_front(choose, i)));
    action->setCheckable(true);
    action->setChecked(i == current);
  }
}

void show_page(QWidget* parent, const QString& title, const QString& html) {
  auto* box = new QMessageBox(QMessageBox::NoIcon, title, html, QMessageBox::Close, parent);
  box->setAttribute(Qt::WA_DeleteOnClose);
  box->setTextFormat(Qt::RichText);
  box->open();
}

}  // namespace

QAction* MainWindow::add_command(QMenu* menu, const QString& text, const QKeySequence& keys,
                                 std::function<void()> action) {
  QAction* command = commands_.emplace_back(menu->addAction(text, keys, this, std::move(action)));
  command->setEnabled(false);
  return command;
}

void MainWindow::add_tool_bar() {
  tools_ = addToolBar("Tools");
  tools_->setObjectName("Tools");
  tools_->setMovable(false);
  tools_->setIconSize({18, 18});
  tools_->toggleViewAction()->setVisible(false);
  tools_->hide();
  QUndoStack& stack = document_.undo_stack();
  tools_->addAction(icon("open"), "Open", &files_, &FileCommands::ask_and_open);
  tools_->addAction(icon("save"), "Save the project", this, [this] { files_.save(); });
  QAction* undo = tools_->addAction(icon("undo"), "Undo", &stack, &QUndoStack::undo);
  QAction* redo = tools_->addAction(icon("redo"), "Redo", &stack, &QUndoStack::redo);
  for (QAction* action : {undo, redo}) action->setEnabled(false);
  connect(&stack, &QUndoStack::canUndoChanged, undo, &QAction::setEnabled);
  connect(&stack, &QUndoStack::canRedoChanged, redo, &QAction::setEnabled);
  tools_->addSeparator();

  sections_slot_ = tools_->addWidget(sections_ = new ChoiceBox("Model of the bundle"));
  sections_->setMaximumWidth(280);
  QMenu* data = live_menu("Data", this, std::bind_front(&MainWindow::fill_data_menu, this));
  data_button_ = push_button("Data", [=, this] {
    data->popup(data_button_->mapToGlobal(data_button_->rect().bottomLeft()));
  });
  data_button_->setIcon(icon("data"));
  tools_->addWidget(data_button_);
  tools_->addWidget(plain_label("  Recipe", true));
  tools_->addWidget(presets_ = new ChoiceBox("Preset"));
  tools_->addWidget(plain_label("  Target", true));
  tools_->addWidget(targets_ = new ChoiceBox("Target"));
  auto* space = new QWidget;
  space->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
  tools_->addWidget(space);
  quantize_button_ = push_button("Quantize", [this] { document_.quantize(); });
  quantize_button_->setIcon(icon("quantize"));
  quantize_button_->setToolTip(
      "Carry out the plan, check it, and measure its errors on the data (Ctrl+R)");
  tools_->addWidget(quantize_button_);
  QPushButton* write = push_button(
      "Export…", [this] { files_.ask_and_export(); }, true);
  write->setToolTip("Quantize if need be, and write the model (Ctrl+E)");
  tools_->addWidget(write);
}

void MainWindow::update_tool_bar() {
  const Snapshot& snapshot = document_.snapshot();
  data_button_->setText(document_.project().data.empty() ? "Add data…"
                        : snapshot.samples     ? shown(count_of(snapshot.samples->size(), "sample"))
                        : snapshot.calibrating ? "Reading…"
                                               : "Data not read");
  const bool done =
      snapshot.fresh_outcome() != nullptr && (snapshot.comparison || !snapshot.samples);
  quantize_button_->setEnabled(!done);
  quantize_button_->setText(done ? "Quantized" : "Quantize");
  if (std::exchange(tool_bar_settings_, snapshot.settings) == snapshot.settings) return;
  sections_slot_->setVisible(document_.bundle() != nullptr);
  sections_->set_choices(section_choices());
  const SettingsRequest request = std::bind_front(&Document::set_settings, &document_);
  presets_->set_choices(preset_choices(*snapshot.settings, request));
  targets_->set_choices(target_choices(*snapshot.settings, request));
}

std::vector<Choice> MainWindow::section_choices() {
  const Bundle* bundle = document_.bundle();
  std::vector<Choice> choices;
  for (size_t i = 0; bundle != nullptr && i < bundle->sections.size(); ++i) {
    const Bundle::Section& section = bundle->sections[i];
    const std::string name = section.is_model() ? bundle->name_of(i) : section.kind();
    const std::filesystem::path path = bundle->path_of(i);
    const auto turn = [=, this] {
      document_.turn_to(path);
      // The list names the model on show, which the other is only once it has opened.
      sections_->set_choices(section_choices());
    };
    choices.push_back({shown(name, 60) + ", " + shown(format_bytes(section.end - section.begin)),
                       turn, section.is_model() && path == document_.project().model,
                       section.is_model() ? "" : "it is no model, and is exported as it is"});
  }
  return choices;
}

void MainWindow::fill_data_menu(QMenu* menu) {
  menu->addAction("Add &files…", &files_, &FileCommands::ask_and_add_files);
  menu->addAction("Add a f&older…", &files_, &FileCommands::ask_and_add_folder);
  const std::vector<EntryPoint> entries = entry_points(document_.snapshot().model());
  if (entries.size() > 1 || (entries.size() == 1 && entries.front().inputs.size() > 1)) {
    menu->addAction("Data for each &input…", this,
                    [this] { files_.ask_for_each_input(document_.selection().subgraph); });
  }
  const std::vector<DataSource>& data = document_.project().data;
  for (size_t i = 0; i < data.size(); ++i) {
    const QString name = without_mnemonic(shown(data[i].path.filename().string(), 60));
    if (i == 0) menu->addSeparator();
    if (!data[i].input.empty()) {
      const auto is_partner = [&](const DataSource& other) {
        return !other.input.empty() && other.options.signature == data[i].options.signature;
      };
      if (&*std::ranges::find_if(data, is_partner) != &data[i]) continue;
      const bool alone = std::ranges::count_if(data, is_partner) == 1;
      menu->addAction("Remove " + name + (alone ? "" : " and the other inputs' data"), this,
                      [=, this] { files_.remove_data(i); });
      continue;
    }
    if (data[i].options.images)
      menu->addAction("Adjust " + name + "…", this, [=, this] { files_.adjust_photos(i); });
    menu->addAction("Remove " + name, this, [=, this] { files_.remove_data(i); });
  }
  if (std::ranges::all_of(
          data, [](const DataSource& source) { return source.options.images.has_value(); }))
    return;
  menu->addSeparator();
  QAction* sequences =
      menu->addAction("Carry state through each file", &files_, &FileCommands::set_sequences);
  sequences->setCheckable(true);
  sequences->setChecked(
      std::ranges::any_of(data, [](const DataSource& source) { return source.options.sequences; }));
}

void MainWindow::add_file_menu() {
  QMenu* menu = menuBar()->addMenu("&File");
  menu->addAction("&Open…", QKeySequence::Open, &files_, &FileCommands::ask_and_open);
  menu->addMenu(live_menu("Open &recent", this, [this](QMenu* recent) {
    add_choices(recent, files_.recoverable_edits());
    add_choices(recent, files_.recent_files());
  }));
  menu->addAction("Open the e&xample", &files_, &FileCommands::open_example);
  menu->addSeparator();
  add_command(menu, "&Save the project", QKeySequence::Save, [this] { files_.save(); });
  add_command(menu, "Save the project &as…", {"Ctrl+Shift+S"}, [this] { files_.ask_and_save(); });
  menu->addSeparator();
  add_command(menu, "&Export…", {"Ctrl+E"}, [this] { files_.ask_and_export(); });
  add_command(menu, "Export the &graph as a picture…", {}, [this] {
    ask_where_to_save(this, "Export the graph", "Pictures (*.png *.svg)", files_.suggestion(".png"),
                      [this](const auto& path) {
                        const Scene& scene = graph_->view().scene();
                        if (scene.diagram)
                          document_.write_aside(path,
                                                [scene, path] { write_picture(scene, path); });
                      });
  });
  QAction* errors = menu->addAction("Export the errors as &CSV…", this, [this] {
    raise_panel(errors_);
    ask_where_to_save(this, "Export the errors", "Table (*.csv)", files_.suggestion("_errors.csv"),
                      [this](const auto& path) {
                        document_.write_aside(path, [path, text = errors_->csv().toStdString()] {
                          write_file(path, text);
                        });
                      });
  });
  connect(menu, &QMenu::aboutToShow, this,
          [=, this] { errors->setEnabled(document_.snapshot().comparison != nullptr); });
  menu->addSeparator();
  menu->addAction("&Quit", {"Ctrl+Q"}, this, &QWidget::close);
}

void MainWindow::add_edit_menu() {
  QMenu* menu = menuBar()->addMenu("&Edit");
  QAction* undo = document_.undo_stack().createUndoAction(this, "&Undo:");
  QAction* redo = document_.undo_stack().createRedoAction(this, "&Redo:");
  undo->setShortcut(QKeySequence::Undo);
  redo->setShortcuts({{"Ctrl+Shift+Z"}, {"Ctrl+Y"}});
  menu->addActions({undo, redo});
  menu->addSeparator();
  menu->addMenu(live_menu("&Scheme of the selection", this, [this](QMenu* schemes) {
    add_choices(schemes, scheme_choices(), true);
  }));
  for (size_t mode = 0; mode < SchemeChoices::kModes; ++mode) {
    const auto choose = [=, this] {
      const std::vector<Choice> choices = scheme_choices();
      if (choices.empty()) return;
      if (choices[mode].obstacle.isEmpty()) return choices[mode].take();
      Q_EMIT document_.failed(choices[mode].obstacle);
    };
    new QShortcut(QString::number(mode + 1), &graph_->view(), this, choose, Qt::WidgetShortcut);
  }
  menu->addSeparator();
  add_command(menu, "&Find", QKeySequence::Find, [this] {
    raise_panel(outline_);
    outline_->start_finding();
  });
  selection_commands_ << add_command(menu, "Select all of this &type", {"Ctrl+T"}, [this] {
    graph_->select_same_type();
  }) << add_command(menu, "Select this s&cope", {"Ctrl+G"}, [this] { graph_->select_scope(); });
  selection_commands_ << add_command(menu, "&Quantize the selected ops anew", {},
                                     [this] { redo_selected_ops(); });
  graph_->view().setContextMenuPolicy(Qt::CustomContextMenu);
  connect(&graph_->view(), &QWidget::customContextMenuRequested, this,
          &MainWindow::show_graph_menu);
}

std::vector<Choice> MainWindow::scheme_choices() {
  const Snapshot& snapshot = document_.snapshot();
  if (!snapshot.assessment) return {};
  std::vector<OpRef> ops = edited_ops(*snapshot.prepared, document_.selection());
  if (ops.empty()) return {};
  return SchemeChoices(snapshot, std::move(ops), std::bind_front(&Document::edit, &document_))
      .modes();
}

void MainWindow::redo_selected_ops() {
  const Selection& selection = document_.selection();
  const Subgraph& graph = document_.snapshot().model().subgraphs[selection.subgraph];
  PassStep step = {"dequantize"};
  for (const OpId op : selection.ops) {
    if (why_not_float_alone(graph, graph.ops[op]).empty())
      step.ops.insert({selection.subgraph, op});
  }
  if (!step.ops.empty()) return document_.apply_pass(step);
  if (selection.ops.empty()) return Q_EMIT document_.failed("Select ops that came quantized first");
  const OpId first = selection.ops.front();
  Q_EMIT document_.failed(
      shown(fmt::format("{} cannot be quantized anew, because {}", op_label(graph, first),
                        why_not_float_alone(graph, graph.ops[first]))));
}

void MainWindow::show_graph_menu(const QPoint& position) {
  auto* menu = new QMenu(this);
  menu->setAttribute(Qt::WA_DeleteOnClose);
  add_choices(menu, scheme_choices(), true);
  menu->addSeparator();
  const Snapshot& snapshot = document_.snapshot();
  const Selection& selection = document_.selection();
  const std::vector<Choice> pins =
      pin_choices(snapshot, selection.tensor_ref(), std::bind_front(&Document::edit, &document_));
  if (!pins.empty() && selection.more_tensors.empty())
    add_choices(menu->addMenu("Pin the range"), pins);
  if (selection.tensor.valid()) {
    add_choices(menu, {tie_choice(snapshot, selection,
                                  std::bind_front(&Document::set_settings, &document_))});
  }
  if (!document_.selection().ops.empty()) menu->addActions(selection_commands_);
  menu->addSeparator();
  menu->addAction("Fit the graph\tSpace", &graph_->view(), &GraphView::fit);
  menu->popup(graph_->view().mapToGlobal(position));
}

void MainWindow::add_view_menu() {
  QMenu* menu = menuBar()->addMenu("&View");
  GraphView* view = &graph_->view();
  add_command(menu, "Zoom &in", {}, [view] {
    view->zoom_by(1.25);
  })->setShortcuts({{"Ctrl++"}, {"Ctrl+="}});
  add_command(menu, "Zoom &out", QKeySequence::ZoomOut, [view] { view->zoom_by(0.8); });
  add_command(menu, "&Actual size", {"Ctrl+0"}, [view] { view->zoom_by(1 / view->camera().zoom); });
  add_command(menu, "Fi&t the graph\tSpace", {}, [view] { view->fit(); });
  menu->addSeparator();
  selection_commands_ << add_command(menu, "Fold this &scope", {},
                                     [this] { graph_->fold_selection(); });
  add_command(menu, "&Fold all scopes", {"Ctrl+["}, [this] { graph_->fold_all(); });
  add_command(menu, "&Unfold all scopes", {"Ctrl+]"}, [this] { graph_->unfold_all(); });
  QMenu* trace = menu->addMenu("T&race the selection's");
  add_alternatives(trace, {"Nothing", "Ancestors", "Descendants"}, 0,
                   [view](int i) { view->set_trace(GraphView::Trace(i)); });
  selection_commands_ << trace->menuAction();
  menu->addSeparator();
  for (PanelDock* dock : docks_) {
    menu->addAction(commands_.emplace_back(dock->toggleViewAction()));
    dock->toggleViewAction()->setEnabled(false);
  }
  add_command(menu, "Reset the &panels", {}, [this] { arrange_docks(); });
  menu->addSeparator();
  add_alternatives(menu->addMenu("App&earance"), {"As the system", "Light", "Dark"},
                   QSettings().value("appearance").toInt(), [](int i) {
                     QSettings().setValue("appearance", i);
                     apply_appearance(Appearance(i));
                   });
}

void MainWindow::add_model_menu() {
  QMenu* menu = menuBar()->addMenu("&Model");
  commands_.push_back(
      menu->addMenu(live_menu("&Data", this, std::bind_front(&MainWindow::fill_data_menu, this))));
  commands_.back()->setEnabled(false);
  menu->addSeparator();
  add_command(menu, "&Load a recipe…", {}, [this] { files_.ask_and_load_recipe(); });
  add_command(menu, "&Save the recipe…", {}, [this] { files_.ask_and_save_recipe(false); });
  add_command(menu, "Export the recipe for &AI Edge Quantizer…", {},
              [this] { files_.ask_and_save_recipe(true); });
  add_command(menu, "Settings for the &whole model", {}, [this] {
    document_.select({document_.selection().subgraph});
    raise_panel(recipe_);
  });
  menu->addSeparator();
  add_command(menu, "&Passes", {}, [this] { raise_panel(passes_); });
  add_command(menu, "&Tune", {}, [this] { raise_panel(tune_); });
  add_command(menu, "&Quantize", {"Ctrl+R"}, [this] { document_.quantize(); });
  add_command(menu, "&Cancel running work", {"Ctrl+."}, [this] { document_.cancel_jobs(); });
}

void MainWindow::add_help_menu() {
  QMenu* menu = menuBar()->addMenu("&Help");
  menu->addAction("&Mouse and keys", QKeySequence::HelpContents, this,
                  [this] { show_page(this, "Mouse and keys on the graph", kKeysHelp); });
  menu->addAction("&About", this, [this] {
    show_page(this, "About",
              "<h3>Quantloupe " QUANTLOUPE_VERSION
              "</h3>Inspects and quantizes LiteRT models."
              "<p>It uses Qt (LGPL) and QCustomPlot (GPL).");
  });
}

}  // namespace ql::ui
