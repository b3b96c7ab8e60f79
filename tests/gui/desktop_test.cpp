// Dropped files, remembered docks, recipes for other programs, frames and very large graphs.

#include <QtWidgets>

#include "core/recipe/recipe_json.h"
#include "core/support/output_file.h"
#include "tests/gui/user.h"
#include "tests/support/graph_builder.h"
#include "widgets/common/wording.h"
#include "widgets/graph/graph_panel.h"

namespace ql::test {
namespace {

class Desktop : public User {
 protected:
  /// Returns whether the window took it.
  bool drop(const QUrl& url) {
    QMimeData data;
    data.setUrls({url});
    QDragEnterEvent enter({400, 300}, Qt::CopyAction, &data, Qt::LeftButton, {});
    QApplication::sendEvent(window.get(), &enter);
    if (!enter.isAccepted()) return false;
    QDropEvent release({400, 300}, Qt::CopyAction, &data, Qt::LeftButton, {});
    QApplication::sendEvent(window.get(), &release);
    settle();
    return true;
  }
  bool drop(const std::filesystem::path& file) {
    return drop(QUrl::fromLocalFile(ui::to_qt(file)));
  }
};

TEST_F(Desktop, DroppedFilesAreAModelItsDataAndARecipe) {
  EXPECT_FALSE(drop(QUrl("mailto:digits.tflite")));
  ASSERT_TRUE(drop(project_path("resources/example/digits.tflite")));
  drop(project_path("resources/example/digits.npz"));
  EXPECT_EQ(snapshot().samples->size(), 400);
  write_file("narrow.json", format_recipe(load_recipe("dynamic_wi4_afp32")));
  drop(folder / "narrow.json");
  EXPECT_EQ(find<QComboBox>("Preset")->currentText(), "dynamic_wi4_afp32");
}

TEST_F(Desktop, DocksComeBackWhereTheyWereLeft) {
  const auto dock = [this](const char* name) { return window->findChild<QDockWidget*>(name); };
  open(project_path("resources/example/digits.tflite"));
  command("View", "Outline");
  const int before = dock("Lists")->height();
  click_tab("Tune");
  const int height = dock("Lists")->height();
  ASSERT_GT(height, before);
  press("Ctrl+Q");
  window = std::make_unique<ui::MainWindow>();
  window->resize(1366, 768);
  window->show();
  settle();
  open(project_path("resources/example/digits.tflite"));
  EXPECT_FALSE(dock("Outline")->isVisible());
  EXPECT_EQ(dock("Lists")->height(), height);
  command("View", "Reset the panels");
  EXPECT_TRUE(dock("Outline")->isVisible());
}

TEST_F(Desktop, ARecipeForAeqIsAListOfRulesAndSaysWhatItLacks) {
  open(project_path("resources/example/digits.tflite"));
  click_op(8);
  click("Float");
  click_tensor("head/flatten");
  click_tab("Recipe");
  choose("Pinned range", "0 to 1");
  command("Model", "Export the recipe for AI Edge");
  answer_file_dialog("aeq.json");
  EXPECT_THAT(find<QLabel>("qt_msgbox_label")->text(), Says("pin"));
  click("Close");
  EXPECT_THAT(contents_of("aeq.json"), testing::StartsWith("["));
  const Recipe written = load_recipe("aeq.json");
  EXPECT_EQ(written.rules, snapshot().settings->recipe.rules);
  EXPECT_TRUE(written.pins.empty());
}

TEST_F(Desktop, AScopeIsFramedUnlessOtherOpsLieAmongItsOwn) {
  GraphBuilder g;
  TensorId x = g.input("x", {1, 4});
  for (const char* name : {"whole/a", "whole/b", "split/a", "between", "split/b"})
    x = g.dense(x, name, 4);
  save_model(g.finish({x}), "scopes.tflite");
  open("scopes.tflite");
  const auto diagram = [this] { return window->graph().view().scene().diagram; };
  ASSERT_EQ(diagram()->frames.size(), 1);
  EXPECT_EQ(diagram()->scopes[diagram()->frames.front().scope].path, "whole");
  press("Ctrl+[");
  EXPECT_TRUE(diagram()->frames.empty());
}

TEST_F(Desktop, EditsOfAVeryLargeGraphQueueUpAndAllArrive) {
  GraphBuilder g;
  TensorId x = g.input("x", {1, 2});
  for (int i = 0; i < 20'001; ++i) x = g.op(OpCode::TANH, {x}, fmt::format("t{}", i), {1, 2});
  save_model(g.finish({x}), "long.tflite");
  open("long.tflite");
  click_op(0);
  ui::GraphView* view = &window->graph().view();
  for (const Qt::Key key : {Qt::Key_1, Qt::Key_Down, Qt::Key_Down, Qt::Key_3})
    QTest::sendKeyEvent(QTest::Click, view, key, key < 128 ? static_cast<char>(key) : '\0', {});
  settle();
  const auto& ops = snapshot().assessment->plan.subgraphs.front().ops;
  EXPECT_EQ(ops[OpId(0)].scheme.mode(), Mode::kFloat);
  EXPECT_EQ(ops[selection().ops.at(0)].scheme.activations.value().bits, 16);
  EXPECT_EQ(window->document().undo_stack().count(), 2);
}

}  // namespace
}  // namespace ql::test
