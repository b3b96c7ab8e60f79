#include "tests/gui/user.h"

#include <QtWidgets>

#include "app/gui/notice.h"
#include "core/format/tflite.h"
#include "core/support/input_file.h"
#include "widgets/common/sheet.h"
#include "widgets/common/wording.h"
#include "widgets/graph/graph_panel.h"

namespace ql::test {
namespace {

/// Only to end a test that would hang; nothing is timed.
constexpr int kGiveUpMilliseconds = 300'000;

[[noreturn]] void cannot_find(const QString& what) {
  fail("there is no '{}' to use", what.toStdString());
}

void scroll_into_view(QWidget* widget, QPoint point) {
  for (QWidget* outer = widget->parentWidget(); outer != nullptr; outer = outer->parentWidget()) {
    if (auto* sheet = qobject_cast<ui::Sheet*>(outer)) {
      const QPoint place = widget->mapTo(sheet->widget(), point);
      sheet->ensureVisible(place.x(), place.y(), 0, 20);
    }
  }
}

/// Through the window, so that the click lands on whatever really is at that place.
void click_at(QWidget* widget, QPoint point, Qt::KeyboardModifiers keys = {}) {
  scroll_into_view(widget, point);
  QTest::mouseClick(widget->window()->windowHandle(), Qt::LeftButton, keys,
                    widget->mapTo(widget->window(), point));
}

}  // namespace

User::User() {
  std::filesystem::current_path(folder.path());
  QSettings().clear();
  window = std::make_unique<ui::MainWindow>();
  window->resize(1366, 768);
  window->show();
  settle();
}

User::~User() {
  window.reset();
  std::filesystem::current_path(previous_folder_);
}

void User::wait_until(const std::function<bool()>& done, const char* what) {
  if (!QTest::qWaitFor(done, kGiveUpMilliseconds)) fail("gave up waiting for {}", what);
}

void User::settle() {
  const auto idle = [this] {
    return std::ranges::none_of(window->findChildren<ui::Job*>(), &ui::Job::running);
  };
  do {
    wait_until(idle, "the jobs");
    // With no window manager, nobody else hands the focus back after a dialog.
    QWidget* front = QApplication::activeModalWidget();
    (front != nullptr ? front : window.get())->activateWindow();
    QTest::qWait(1);
  } while (!idle());
}

QWidget* User::find_widget(const QMetaObject& type, const QString& name) {
  QWidget* front = QApplication::activeModalWidget();
  for (QWidget* widget : (front != nullptr ? front : window.get())->findChildren<QWidget*>()) {
    const bool named =
        name.isEmpty() || widget->accessibleName() == name || widget->objectName() == name;
    if (named && widget->isVisible() && type.cast(widget) != nullptr) return widget;
  }
  cannot_find(name + ' ' + type.className());
}

void User::click(const QString& name) {
  QWidget* front = QApplication::activeModalWidget();
  for (auto* button : (front != nullptr ? front : window.get())->findChildren<QAbstractButton*>()) {
    const bool named =
        button->accessibleName().startsWith(name) || button->text().remove('&').startsWith(name);
    if (!named || !button->isVisible() || !button->isEnabled()) continue;
    click_at(button, {10, button->height() / 2});
    return settle();
  }
  cannot_find(name);
}

void User::click_tab(const QString& name) {
  for (auto* bar : window->findChildren<QTabBar*>()) {
    for (int tab = 0; tab < bar->count(); ++tab) {
      if (!bar->tabText(tab).startsWith(name)) continue;
      click_at(bar, bar->tabRect(tab).center());
      return settle();
    }
  }
  cannot_find(name);
}

void User::click_link(const QString& text) {
  for (auto* prose : window->findChildren<ui::Prose*>()) {
    QTextCursor cursor(prose->document());
    while (prose->isVisible() && !(cursor = prose->document()->find(text, cursor)).isNull()) {
      if (!cursor.charFormat().isAnchor()) continue;
      cursor.setPosition(cursor.selectionStart() + 1);
      click_at(prose->viewport(), prose->cursorRect(cursor).center());
      return settle();
    }
  }
  cannot_find(text);
}

void User::click_row(const QString& table, int row, int column, bool twice) {
  auto* view = find<QAbstractItemView>(table);
  const QModelIndex index = view->model()->index(row, column);
  if (!index.isValid()) cannot_find("such row in " + table);
  view->scrollTo(index);
  click_at(view->viewport(), view->visualRect(index).center());
  if (twice)
    QTest::mouseDClick(view->viewport(), Qt::LeftButton, {}, view->visualRect(index).center());
  settle();
}

void User::choose(const QString& box, const QString& item) {
  auto* list = find<QComboBox>(box);
  const int row = list->findText(item, Qt::MatchStartsWith);
  if (row < 0 || !list->model()->index(row, 0).flags().testFlag(Qt::ItemIsEnabled))
    cannot_find(item);
  click_at(list, list->rect().center());
  QTest::keyClick(list->view(), Qt::Key_Home);
  for (int i = 0; i < list->count() && list->view()->currentIndex().row() != row; ++i) {
    QTest::keyClick(list->view(), Qt::Key_Down);
  }
  QTest::keyClick(list->view(), Qt::Key_Return);
  settle();
}

void User::pick(const QString& entry) {
  auto* menu = qobject_cast<QMenu*>(QApplication::activePopupWidget());
  for (QAction* action : menu != nullptr ? menu->actions() : QList<QAction*>()) {
    if (!action->text().remove('&').startsWith(entry) || !action->isEnabled()) continue;
    QTest::mouseClick(menu, Qt::LeftButton, {}, menu->actionGeometry(action).center());
    if (action->menu() == nullptr) return settle();
    return wait_until([&] { return action->menu()->isVisible(); }, "the submenu");
  }
  cannot_find(entry);
}

void User::command(const QString& menu, const QString& entry) {
  for (QAction* action : window->menuBar()->actions()) {
    if (action->text().remove('&') != menu) continue;
    QTest::mouseClick(window->menuBar(), Qt::LeftButton, {},
                      window->menuBar()->actionGeometry(action).center());
  }
  pick(entry);
}

void User::press(const char* keys) {
  QWidget* focus = QApplication::focusWidget();
  QTest::keySequence(focus != nullptr ? focus : window.get(), QKeySequence(keys));
  settle();
}

void User::type(const QString& text) {
  press("Ctrl+A");
  QTest::keyClicks(QApplication::focusWidget(), text);
  settle();
}

void User::fill(const QString& field, const QString& text) {
  auto* widget = find<QWidget>(field);
  click_on(widget, widget->rect().center());
  type(text);
}

void User::click_on(QWidget* widget, QPoint point) {
  click_at(widget, point);
  settle();
}

void User::answer_file_dialog(const std::filesystem::path& path) {
  auto* name = find<QLineEdit>("fileNameEdit");
  name->setCompleter(nullptr);
  name->selectAll();
  QTest::keyClicks(name, ui::to_qt(std::filesystem::absolute(path)));
  QTest::keyClick(name, Qt::Key_Return);
  settle();
}

void User::drag(QWidget* widget, QPoint from, QPoint to, Qt::KeyboardModifiers keys) {
  QTest::mousePress(widget, Qt::LeftButton, keys, from);
  for (const QPoint step : {(from + to) / 2, to}) {
    QMouseEvent move(QEvent::MouseMove, step, widget->mapToGlobal(step), Qt::NoButton,
                     Qt::LeftButton, keys);
    QApplication::sendEvent(widget, &move);
  }
  QTest::mouseRelease(widget, Qt::LeftButton, keys, to);
  settle();
}

QPoint User::scroll_to(QPointF point) {
  ui::GraphView& view = window->graph().view();
  const QPoint pixel = view.camera().to_view(point).toPoint();
  const bool in_view = view.rect().adjusted(170, 20, -110, -20).contains(pixel);
  if (!in_view) {
    const QPoint centre = view.rect().center();
    QWheelEvent wheel(centre, view.mapToGlobal(centre), centre - pixel, {}, {}, {},
                      Qt::NoScrollPhase, false);
    QApplication::sendEvent(&view, &wheel);
  }
  return view.camera().to_view(point).toPoint();
}

QPoint User::place_of(OpId op) {
  const layout::Diagram& diagram = *window->graph().view().scene().diagram;
  const layout::Rect& box = diagram.box(diagram.node_of[op]);
  return scroll_to(QPointF(box.centre_x(), box.top + 14));
}

void User::click_op(int op, Qt::KeyboardModifiers keys) {
  click_at(&window->graph().view(), place_of(OpId(op)), keys);
  settle();
}

void User::click_tensor(const std::string& name, Qt::KeyboardModifiers keys) {
  const TensorId tensor = tensor_named(name);
  const layout::Diagram& diagram = *window->graph().view().scene().diagram;
  QPointF point;
  if (diagram.has_line[tensor]) {
    point = ui::to_qt(diagram.layout.departures[tensor.value].at) + QPointF(0, 8);
  } else {
    const layout::NodeId node = diagram.node_of[diagram.connectivity.consumers(tensor).front().op];
    const auto rows = diagram.rows_of(node);
    const auto row = std::ranges::find(rows, tensor, &layout::Diagram::Row::tensor) - rows.begin();
    point = ui::to_qt(diagram.row_box(node, static_cast<int32_t>(row))).center();
  }
  click_at(&window->graph().view(), scroll_to(point), keys);
  settle();
}

void User::open(const std::filesystem::path& path) {
  press("Ctrl+O");
  answer_file_dialog(path);
}

void User::add_data(const std::filesystem::path& path) {
  click("Data");
  pick(std::filesystem::is_directory(path) ? "Add a folder" : "Add files");
  answer_file_dialog(path);
}

void User::open_digits() {
  for (const std::string name : {"digits.tflite", "digits.npz"}) {
    std::filesystem::copy_file(project_path("resources/example/" + name), name);
  }
  open("digits.tflite");
  add_data("digits.npz");
}

QString User::export_to(const std::string& name) {
  click("Export…");
  type(QString::fromStdString(name));
  click("Its recipe");
  illustrate("export", QApplication::activeModalWidget());
  QString line = find<QLineEdit>("Command")->text();
  click("Export");
  return line;
}

QString User::text_of(const QString& name) {
  QStringList parts;
  auto* root = find<QWidget>(name);
  for (QWidget* widget : root->findChildren<QWidget*>() + QList{root}) {
    if (!widget->isVisible()) continue;
    if (auto* prose = qobject_cast<ui::Prose*>(widget)) parts << prose->toPlainText();
    if (auto* label = qobject_cast<QLabel*>(widget)) parts << label->text();
    auto* view = qobject_cast<QTreeView*>(widget);
    for (int row = 0; view != nullptr && row < view->model()->rowCount(); ++row) {
      QStringList cells;
      for (int column = 0; column < view->model()->columnCount(); ++column) {
        cells << view->model()->index(row, column).data().toString();
      }
      parts << cells.join(" | ");
    }
  }
  return parts.join('\n');
}

QString User::refusal() {
  const auto* notice = window->findChild<ui::Notice*>();
  return notice->isVisible() ? notice->text() : "";
}

QString User::step_before(int op, int operand) {
  const ui::Scene& scene = window->graph().view().scene();
  const TensorId tensor = scene.diagram->subgraph().ops[OpId(op)].input(operand);
  return scene.overlay->operand(tensor, {OpId(op), operand}).step;
}

TensorId User::tensor_named(const std::string& name) {
  const auto& tensors = snapshot().model().subgraphs.front().tensors;
  const auto found = std::ranges::find(tensors, name, &Tensor::name);
  if (found == tensors.end()) cannot_find(QString::fromStdString(name));
  return TensorId(found - tensors.begin());
}

void User::illustrate(const char* name, QWidget* part) {
  const QString target = qEnvironmentVariable("QUANTLOUPE_PICTURES");
  if (target.isEmpty()) return;
  QTest::qWait(50);
  EXPECT_TRUE((part != nullptr ? part : window.get())->grab().save(target + '/' + name + ".png"));
}

int run_command(const QString& command) {
  QProcess shell;
  QProcessEnvironment environment = QProcessEnvironment::systemEnvironment();
  environment.insert("PATH",
                     QCoreApplication::applicationDirPath() + ':' + environment.value("PATH"));
  shell.setProcessEnvironment(environment);
  shell.start("sh", {"-c", command});
  shell.waitForFinished(-1);
  return shell.exitCode();
}

std::string contents_of(const std::filesystem::path& file) { return InputFile(file).read_all(); }

void save_model(const Model& model, const std::filesystem::path& file) {
  Progress progress;
  write_tflite(model, file, progress);
}

}  // namespace ql::test
