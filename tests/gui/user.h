#pragma once

#include <gmock/gmock.h>

#include <QTest>
#include <functional>

#include "app/gui/main_window.h"
#include "tests/support/files.h"

class QAbstractItemView;

inline void PrintTo(const QString& text, std::ostream* out) {
  *out << '"' << text.toStdString() << '"';
}

namespace ql::test {

/// Someone at the real window, who has only the mouse and the keys. Things are found by the names
/// that a screen reader would give them. A step that cannot be taken throws.
class User : public testing::Test {
 protected:
  User();
  ~User() override;

  /// Waits until the document and the graph have caught up.
  void settle();
  void wait_until(const std::function<bool()>& done, const char* what);

  /// A visible, enabled button whose name starts like this.
  void click(const QString& name);
  void click_tab(const QString& name);
  /// The first link with this in its text.
  void click_link(const QString& text);
  void click_row(const QString& table, int row, int column = 0, bool twice = false);
  /// From the drop-down list `box`.
  void choose(const QString& box, const QString& item);
  /// From the menu that is open.
  void pick(const QString& entry);
  /// From the menu bar.
  void command(const QString& menu, const QString& entry);
  void press(const char* keys);
  /// Into whatever has the focus, replacing its text.
  void type(const QString& text);
  /// Clicks into a field and replaces its text.
  void fill(const QString& field, const QString& text);
  void click_on(QWidget* widget, QPoint point);
  void answer_file_dialog(const std::filesystem::path& path);
  void drag(QWidget* widget, QPoint from, QPoint to, Qt::KeyboardModifiers keys = {});

  /// These scroll the graph with the wheel until their target is in view.
  QPoint place_of(OpId op);
  void click_op(int op, Qt::KeyboardModifiers keys = {});
  /// On its line, or on its first row.
  void click_tensor(const std::string& name, Qt::KeyboardModifiers keys = {});

  void open(const std::filesystem::path& path);
  void add_data(const std::filesystem::path& path);
  /// Copies the example here as digits.tflite and digits.npz, and opens both.
  void open_digits();
  /// Returns the command line that the dialog showed.
  QString export_to(const std::string& name);

  /// All the text on show in the panel or other widget of that name.
  QString text_of(const QString& name);
  /// The text of the refusal on show; empty if there is none.
  QString refusal();
  /// What the graph draws on the way to an operand.
  QString step_before(int op, int operand);
  TensorId tensor_named(const std::string& name);
  const ui::Snapshot& snapshot() { return window->document().snapshot(); }
  const ui::Selection& selection() { return window->document().selection(); }
  const PlanSummary& summary() { return snapshot().assessment->summary; }

  /// The visible widget of that type with that accessible or object name, or any for "".
  template <class Widget>
  Widget* find(const QString& name = {}) {
    return static_cast<Widget*>(find_widget(Widget::staticMetaObject, name));
  }

  /// Saves the guide's picture of this moment if $QUANTLOUPE_PICTURES names a folder for it.
  void illustrate(const char* name, QWidget* part = nullptr);

  /// The working folder of the test.
  ScratchFolder folder;
  std::unique_ptr<ui::MainWindow> window;

 private:
  QWidget* find_widget(const QMetaObject& type, const QString& name);
  QPoint scroll_to(QPointF point);

  std::filesystem::path previous_folder_ = std::filesystem::current_path();
};

/// Runs a shell command with our programs on the path, and returns its exit status.
int run_command(const QString& command);
std::string contents_of(const std::filesystem::path& file);
void save_model(const Model& model, const std::filesystem::path& file);

inline auto Says(const QString& part) {
  return testing::ResultOf([](const QString& text) { return text.toStdString(); },
                           testing::HasSubstr(part.toStdString()));
}

}  // namespace ql::test
