#include <QAbstractItemModelTester>
#include <QtWidgets>

#include "core/data/arrays.h"
#include "core/support/output_file.h"
#include "tests/gui/user.h"
#include "tests/support/graph_builder.h"
#include "widgets/graph/graph_panel.h"

namespace ql::test {
namespace {

using Window = User;
using testing::ElementsAre;

TEST_F(Window, ARefusalNamesTheFileAndKeepsWhatIsOpen) {
  open_digits();
  write_file("broken.tflite", "not a model");
  open("broken.tflite");
  click("Discard");
  EXPECT_THAT(refusal(), Says("broken.tflite: "));
  write_npz("wrong.npz", {Array::of("image", Value::zeros(DataType::FLOAT32, {3, 5}))});
  add_data("wrong.npz");
  EXPECT_THAT(refusal(), Says("wrong.npz: "));
  EXPECT_EQ(snapshot().samples->size(), 400);
}

TEST_F(Window, ExportWithoutDataSaysWhatIsMissing) {
  open(project_path("resources/example/digits.tflite"));
  EXPECT_THAT(text_of("Figures"), Says("provisional"));
  click("Export…");
  EXPECT_THAT(text_of("Findings"), Says("data"));
  EXPECT_THROW(click("Export"), Error);
}

TEST_F(Window, AnExportNeverReplacesTheModel) {
  open_digits();
  const std::string before = contents_of("digits.tflite");
  click("Export…");
  type("digits.tflite");
  click("Replace");
  EXPECT_NE(refusal(), "");
  EXPECT_TRUE(contents_of("digits.tflite") == before);
}

TEST_F(Window, AChoiceThatAnOpCannotTakeSaysWhy) {
  open_digits();
  click_op(2);
  EXPECT_FALSE(find<QPushButton>("Dynamic")->isEnabled());
  EXPECT_THAT(find<QPushButton>("Dynamic")->toolTip(), Says("MAX_POOL_2D has no weights"));
  press("4");
  EXPECT_THAT(refusal(), Says("MAX_POOL_2D has no weights"));
}

TEST_F(Window, SelectsByBandTypeScopeAndArrows) {
  open_digits();
  const QPoint last = place_of(OpId(6));
  drag(&window->graph().view(), last + QPoint(5, 0), last - QPoint(5, 70), Qt::ShiftModifier);
  EXPECT_THAT(selection().ops, ElementsAre(OpId(5), OpId(6)));
  click_op(2);
  press("Ctrl+T");
  EXPECT_THAT(selection().ops, ElementsAre(OpId(2), OpId(5)));
  click_op(2);
  press("Ctrl+G");
  EXPECT_THAT(selection().ops, ElementsAre(OpId(1), OpId(2), OpId(3), OpId(4)));
  click_op(4);
  press("Down");
  EXPECT_EQ(selection().tensor, tensor_named("mix/joined"));
  press("Down");
  EXPECT_THAT(selection().ops, ElementsAre(OpId(5)));
}

TEST_F(Window, FoldingKeepsTheScopeInPlaceAndFindingUnfoldsIt) {
  open_digits();
  ui::GraphView& view = window->graph().view();
  const size_t nodes = view.scene().diagram->nodes.size();
  const QPoint place = place_of(OpId(4));
  QTest::mouseDClick(&view, Qt::LeftButton, {}, place);
  settle();
  EXPECT_EQ(view.scene().diagram->nodes.size(), nodes - 3);
  EXPECT_LE((place_of(OpId(4)) - place).manhattanLength(), 2);
  press("Ctrl+F");
  type("mix/.*de/conv");
  press("Return");
  EXPECT_THAT(selection().ops, ElementsAre(OpId(3)));
  EXPECT_EQ(view.scene().diagram->nodes.size(), nodes);
}

TEST_F(Window, TracingFadesWhatTheSelectionDoesNotDependOn) {
  open_digits();
  click_op(2);
  command("View", "Trace");
  pick("Ancestors");
  const ui::Scene& scene = window->graph().view().scene();
  EXPECT_FALSE(scene.faded(scene.diagram->node_of[OpId(0)]));
  EXPECT_TRUE(scene.faded(scene.diagram->node_of[OpId(1)]));
}

TEST_F(Window, TheExportedGraphKeepsTheSelection) {
  open_digits();
  click_op(6);
  click("Exported");
  const ui::Scene& scene = window->graph().view().scene();
  ASSERT_EQ(scene.diagram->subgraph().ops.size(), 11);
  EXPECT_TRUE(scene.selected[scene.diagram->node_of[OpId(7)]]);
  click_op(4);
  EXPECT_EQ(selection().tensor, tensor_named("mix/pool"));
}

TEST_F(Window, ALoopOpensAndItsBreadcrumbLeadsBack) {
  GraphBuilder g;
  const Options options = Options("WhileOptions")
                              .with("cond_subgraph_index", int64_t{1})
                              .with("body_subgraph_index", int64_t{2});
  Model model = g.finish({g.op(OpCode::WHILE, {g.input("x", {1})}, "loop", {1}, options)});
  for (const char* name : {"condition", "body"}) {
    GraphBuilder inner;
    model.subgraphs.add(
        inner.finish({inner.op(OpCode::NEG, {inner.input("x", {1})}, "y", {1})}).subgraphs.front());
    model.subgraphs.back().name = name;
  }
  save_model(model, "loop.tflite");
  open("loop.tflite");
  click_op(0);
  press("Return");
  EXPECT_EQ(window->graph().view().scene().diagram->subgraph().name, "body");
  auto* crumbs = find<QLabel>("Breadcrumbs");
  QTest::mouseClick(crumbs, Qt::LeftButton, {}, {12, crumbs->height() / 2});
  settle();
  EXPECT_EQ(selection(), ui::Selection::of({SubgraphId(0), OpId(0)}));
}

TEST_F(Window, ARuleCountsItsMatchesWhileItIsTyped) {
  open_digits();
  click_tab("Rules");
  click("Add a rule");
  type("mix/(");
  EXPECT_THAT(text_of("Rules"), Says("parenthesis"));
  type("mix/");
  EXPECT_THAT(text_of("Rules"), Says("Matches 4 ops"));
  EXPECT_EQ(std::ranges::count(window->graph().view().scene().highlighted, true), 4);
  press("Return");
  EXPECT_THAT(text_of("Rules"), Says("1 | mix/ | any | float | decides 4 ops"));
  click_row("Rules", 1, 3, true);
  choose("Rule", "static w8a16");
  EXPECT_EQ(summary().float_ops, 0);
  click("Move the rule up");
  EXPECT_THAT(text_of("Rules"), Says("0 | mix/ | any | static w8a16 | matches 4, decides none"));
  click("Remove the row");
  EXPECT_EQ(snapshot().settings->recipe.rules.size(), 1);
}

TEST_F(Window, TheJsonViewEditsTheSameRecipe) {
  open_digits();
  click_tab("Rules");
  click("JSON");
  find<QPlainTextEdit>()->setFocus();
  EXPECT_THAT(find<QPlainTextEdit>()->toPlainText(), Says("min_max_uniform_quantize"));
  type("[oops");
  click("Apply");
  EXPECT_EQ(summary().float_ops, 0);
  find<QPlainTextEdit>()->setFocus();
  type("[]");
  click("Apply");
  EXPECT_EQ(summary().static_ops, 0);
}

TEST_F(Window, PropertiesShowTheAccumulatorAndSaveValues) {
  click("Open the example");
  click_tab("Properties");
  click_op(8);
  EXPECT_THAT(text_of("Properties"), Says("vanishes, as zw = 0"));
  EXPECT_THAT(text_of("Properties"), Says("of 32 bits"));
  click_link("head/dense/bias");
  click_link("Values");
  QWidget* dialog = find<QTableView>()->window();
  EXPECT_EQ(find<QTableView>()->model()->rowCount(), 10);
  click("Save as .npy");
  answer_file_dialog("bias.npy");
  const Value saved = read_arrays("bias.npy").at(0).read_all();
  EXPECT_THAT(snapshot().prepared->values(selection().tensor_ref()).read_all<float>(),
              testing::ElementsAreArray(saved.as<float>()));
  dialog->close();
}

TEST_F(Window, AModelThatCameQuantizedExplainsItsQuantizeOps) {
  click("Open the example");
  export_to("small.tflite");
  open("small.tflite");
  click_tensor("mix/pool");
  EXPECT_THAT(text_of("Instructions"),
              Says("CONCATENATION #5 needs one scale for all its operands"));
  EXPECT_THAT(text_of("Instructions"), Says("MAX_POOL_2D #2 must keep the scale of its own input"));
}

TEST_F(Window, ClosingAsksAboutEdits) {
  open_digits();
  press("Ctrl+Q");
  click("Cancel");
  EXPECT_TRUE(window->isVisible());
  press("Ctrl+Q");
  click("Save");
  answer_file_dialog("kept");
  EXPECT_FALSE(window->isVisible());
  EXPECT_EQ(read_project("kept.qloupe").data.size(), 1);
}

TEST_F(Window, EditsThatACrashLeftBehindAreOfferedAgain) {
  open_digits();
  click_op(0);
  press("1");
  const Project edited = window->document().project();
  EXPECT_THAT(ui::Recovery::orphans(), testing::IsEmpty());
  // After a crash the copy is there and its lock is void.
  const auto copies = ui::own_folder("recovery");
  for (const auto& entry : std::filesystem::directory_iterator(copies)) {
    if (is_project_path(entry)) std::filesystem::copy_file(entry, "left");
  }
  window.reset();
  ASSERT_TRUE(std::filesystem::is_empty(copies));
  std::filesystem::copy_file("left", copies / "left.qloupe");
  window = std::make_unique<ui::MainWindow>();
  window->show();
  settle();
  click("Recover the edits to digits.tflite");
  EXPECT_EQ(window->document().project(), edited);
  EXPECT_TRUE(window->isWindowModified());
  EXPECT_THAT(ui::Recovery::orphans(), testing::IsEmpty());
}

TEST_F(Window, EveryItemModelKeepsQtsRules) {
  std::vector<std::unique_ptr<QAbstractItemModelTester>> testers;
  for (const auto* view : window->findChildren<QTreeView*>()) {
    testers.push_back(std::make_unique<QAbstractItemModelTester>(
        view->model(), QAbstractItemModelTester::FailureReportingMode::Fatal));
  }
  ASSERT_EQ(testers.size(), 8);
  click("Open the example");
  click_tab("Errors by layer");
  EXPECT_THAT(text_of("Errors by layer"), Says("SOFTMAX #9"));
  choose("Plot", "Output");
  click_tab("Rules");
  click_op(0);
  press("1");
  press("Ctrl+F");
  type("conv");
  EXPECT_THAT(text_of("Matches"), Says("head/conv/bias"));
}

TEST_F(Window, TheGraphIsExportedWithoutADisplay) {
  const QString model = QString::fromStdString(project_path("resources/example/digits.tflite"));
  const QString start = "env -u DISPLAY -u QT_QPA_PLATFORM quantloupe '" + model + "' ";
  ASSERT_EQ(run_command(start + "--export-graph plain.png"), 0);
  EXPECT_GT(QImage("plain.png").height(), 1000);
  ASSERT_EQ(run_command(start + "--recipe static_wi8_ai8 --export-graph plan.svg"), 0);
  EXPECT_THAT(contents_of("plan.svg"), testing::HasSubstr(">requantize<"));
  EXPECT_EQ(run_command(start + "--export-graph graph.gif"), 1);
  EXPECT_EQ(run_command("quantloupe missing.tflite --export-graph none.png"), 1);
  EXPECT_EQ(run_command("quantloupe --export-graph none.png"), 2);
  EXPECT_FALSE(std::filesystem::exists("graph.gif") || std::filesystem::exists("none.png"));
}

}  // namespace
}  // namespace ql::test
