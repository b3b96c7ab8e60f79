#include <QtWidgets>
#include <fstream>

#include "core/data/arrays.h"
#include "core/support/output_file.h"
#include "tests/gui/user.h"
#include "tests/support/graph_builder.h"

namespace ql::test {
namespace {

struct Files : User {
  void open_model_of(const Shape& input) {
    GraphBuilder graph;
    save_model(graph.finish({graph.op(OpCode::TANH, {graph.input("x", input)}, "y", input)}),
               "model.tflite");
    open("model.tflite");
  }

  std::vector<float> first_sample() {
    const Value value = snapshot().samples->inputs(0).front();
    return {value.as<float>().begin(), value.as<float>().end()};
  }

  void wait_for_offer() {
    wait_until([this] { return window->findChild<QWidget*>("reload")->isVisible(); }, "the offer");
  }
};

TEST_F(Files, ChannelsAreMovedOnlyAfterAQuestion) {
  open_model_of({1, 2, 2, 3});
  std::vector<float> planes(12);
  std::iota(planes.begin(), planes.end(), 0.0F);
  write_npz("planar.npz", {Array::of("x", Value::of({1, 3, 2, 2}, planes))});
  add_data("planar.npz");
  click("Cancel");
  EXPECT_THAT(refusal(), Says("channels-first (NCHW)"));
  EXPECT_EQ(snapshot().samples, nullptr);

  add_data("planar.npz");
  click("Move its channels last");
  EXPECT_THAT(first_sample(), testing::ElementsAre(0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11));
  EXPECT_EQ(refusal(), "");

  export_to("window.tflite");
  write_project(window->document().project(), "p.qloupe");
  ASSERT_EQ(run_command("quantloupe-cli quantize p.qloupe -o line.tflite"), 0);
  EXPECT_TRUE(contents_of("window.tflite") == contents_of("line.tflite"));
}

TEST_F(Files, OneQuestionFollowsAnother) {
  open_model_of({1, 2});
  std::filesystem::create_directory("tables");
  write_file("tables/a.csv", "1,500;2;7\n");
  write_file("tables/notes.txt", "");
  add_data(folder / "tables");
  click("Decimals follow a comma");
  click("The last column holds labels");
  EXPECT_THAT(first_sample(), testing::ElementsAre(1.5, 2));
  EXPECT_EQ(snapshot().samples->label(0), 7);
  EXPECT_THAT(window->statusBar()->findChildren<QLabel*>(),
              testing::Contains(testing::Property(&QLabel::text, Says("skipped 1 other file"))));
}

TEST_F(Files, PhotosThatComeWithTheModelAreAskedAbout) {
  open_model_of({1, 2, 2, 3});
  QImage white(2, 2, QImage::Format_RGB32);
  white.fill(Qt::white);
  white.save("white.png");
  window->document().open({.path = "model.tflite", .data = {"white.png"}});
  settle();
  choose("Pixel values", "0 to 255");
  click("Use the photos");
  EXPECT_THAT(first_sample(), testing::Each(255));
}

TEST_F(Files, OddParametersAreMarkedAsSoonAsTheModelIsOpen) {
  GraphBuilder graph;
  const TensorId odd = graph.input("odd", {1, 4}, DataType::INT8);
  graph[odd].quantization = Quantization::per_tensor(-1, 0);
  save_model(graph.finish({graph.op(OpCode::DEQUANTIZE, {odd}, "y", {1, 4})}), "odd.tflite");
  open("odd.tflite");
  click_tab("Problems");
  EXPECT_THAT(text_of("Problems"), Says("has odd parameters"));
}

TEST_F(Files, AModelThatIsReplacedIsReloadedWithTheEdits) {
  open_digits();
  click_op(0);
  click("Float");
  const Project edited = window->document().project();
  Model newer = snapshot().model();
  newer.description = "newer";
  save_model(newer, "digits.tflite");
  wait_for_offer();
  click("Reload");
  EXPECT_EQ(snapshot().model().description, "newer");
  EXPECT_TRUE(window->document().project() == edited);
  EXPECT_TRUE(window->isWindowModified());
  EXPECT_EQ(snapshot().samples->size(), 400);
  EXPECT_THROW(click("Reload"), Error);
}

TEST_F(Files, AModelThatIsCutWhileOpenCanStillBeLookedAt) {
  open_digits();
  const std::string whole = contents_of("digits.tflite");
  std::filesystem::resize_file("digits.tflite", 100);
  const Subgraph& graph = snapshot().model().subgraphs.front();
  for (const TensorId id : graph.tensors.ids()) {
    window->document().select(ui::Selection::of(TensorRef{SubgraphId(0), id}));
    for (const char* tab : {"Properties", "Recipe", "Instructions"}) click_tab(tab);
  }
  for (const OpId id : graph.ops.ids()) {
    window->document().select(ui::Selection::of(OpRef{SubgraphId(0), id}));
    for (const char* tab : {"Properties", "Recipe", "Instructions"}) click_tab(tab);
  }
  click("Quantize");
  EXPECT_THAT(refusal(), Says("was changed by another program"));
  click("Reload");
  EXPECT_THAT(refusal(), Says("cut short"));

  std::ofstream("digits.tflite", std::ios::binary) << whole;
  click("Reload");
  click("Quantize");
  EXPECT_NE(snapshot().fresh_outcome(), nullptr);
}

}  // namespace
}  // namespace ql::test
