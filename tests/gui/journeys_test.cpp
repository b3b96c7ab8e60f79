// The journeys of docs/guide.md, whose pictures these tests take.

#include <QtWidgets>

#include "core/format/tflite.h"
#include "tests/gui/user.h"
#include "tests/support/graph_builder.h"
#include "widgets/graph/graph_panel.h"

namespace ql::test {
namespace {

using Journey = User;
using testing::Not;

/// Written digits, light on dark like the example's.
void draw_photos(const std::filesystem::path& folder, int count) {
  std::filesystem::create_directory(folder);
  for (int i = 0; i < count; ++i) {
    QImage photo(64, 48, QImage::Format_RGB32);
    photo.fill(Qt::black);
    QPainter painter(&photo);
    QFont font;
    font.setPixelSize(52 + i % 7);
    font.setBold(true);
    painter.setFont(font);
    painter.setPen(Qt::white);
    painter.drawText(photo.rect(), Qt::AlignCenter, QString::number((i + 2) % 10));
    photo.save(
        QString::fromStdString(folder / fmt::format("{:02}.{}", i, i % 2 == 0 ? "png" : "jpg")));
  }
}

const Tensor& tensor_in(const Model& model, const std::string& name) {
  const auto& tensors = model.subgraphs.front().tensors;
  return tensors.at(std::ranges::find(tensors, name, &Tensor::name) - tensors.begin());
}

TEST_F(Journey, TheExampleOpensQuantizedWithARequantizeAndACopy) {
  click("Open the example");
  EXPECT_THAT(text_of("Figures"), Says("1 requantize   ·   1 copy   ·   output SNR"));
  click_row("Conversions", 0);
  EXPECT_EQ(selection().tensor, tensor_named("mix/pool"));
  EXPECT_THAT(text_of("Range figures"), Says("clips 0%"));
  illustrate("window");
}

TEST_F(Journey, TheExportEqualsTheCommandLines) {
  open_digits();
  click_op(8);
  click("Float");
  EXPECT_THAT(text_of("Recipe"), Says("Rule 1, float, wins"));
  click_tensor("head/flatten");
  EXPECT_THAT(text_of("Instructions"), Says("ADD_DEQUANTIZE"));
  EXPECT_THAT(text_of("Instructions"), Says("for FULLY_CONNECTED #8"));
  const QString line = export_to("clicked.tflite");
  EXPECT_EQ(line,
            "quantloupe-cli quantize digits.tflite --recipe clicked.recipe.json --data digits.npz "
            "-o clicked.tflite");

  std::filesystem::rename("clicked.tflite", "window.tflite");
  ASSERT_EQ(run_command(line), 0);
  EXPECT_TRUE(contents_of("window.tflite") == contents_of("clicked.tflite"));
  const Model written = read_tflite("window.tflite");
  EXPECT_EQ(tensor_in(written, "head/dense/weights").type, DataType::FLOAT32);
  EXPECT_EQ(tensor_in(written, "stem/weights").type, DataType::INT8);
}

TEST_F(Journey, PhotosCalibrateAModel) {
  draw_photos("photos", 20);
  click("Open a model");
  answer_file_dialog(project_path("resources/example/digits.tflite"));
  add_data("photos");
  choose("Fit", "Crop");
  illustrate("photos", QApplication::activeModalWidget());
  choose("Pixel values", "−1 to 1");
  click("Use the photos");
  EXPECT_EQ(find<QPushButton>("Data")->text(), "20 samples");
  click("Quantize");
  EXPECT_THAT(text_of("Figures"), Says("output SNR"));
  export_to("small.tflite");
  const Model written = read_tflite("small.tflite");
  EXPECT_NEAR(tensor_in(written, "image").quantization.scales.at(0), 2.0 / 255, 1e-3);
}

TEST_F(Journey, ThreeOpsBecomeInt16AndUndoTakesItBack) {
  open_digits();
  const Recipe before = snapshot().settings->recipe;
  click_op(5);
  click_op(6, Qt::ControlModifier);
  click_op(7, Qt::ControlModifier);
  click("int16");
  EXPECT_EQ(step_before(5, 0), "requantize");
  EXPECT_EQ(step_before(6, 0), "");
  EXPECT_EQ(step_before(8, 0), "requantize");
  EXPECT_EQ(window->graph().view().scene().overlay->badge(OpId(6)), "w8a16");
  place_of(OpId(6));
  illustrate("int16");
  press("Ctrl+Z");
  EXPECT_EQ(snapshot().settings->recipe, before);
  EXPECT_EQ(step_before(5, 0) + step_before(8, 0), "");
}

TEST_F(Journey, ARequantizeIsExplainedAndFixed) {
  open_digits();
  click_row("Conversions", 0);
  EXPECT_THAT(text_of("Instructions"),
              Says("CONCATENATION #4 needs all its operands at one scale"));
  click_link("CONCATENATION #4");
  EXPECT_EQ(selection(), ui::Selection::of({SubgraphId(0), OpId(4)}));
  click_row("Conversions", 0);
  EXPECT_EQ(step_before(4, 2), "requantize");
  click("Fix:");
  EXPECT_EQ(step_before(4, 2), "");
  EXPECT_THAT(text_of("Conversions"), Not(Says("Requantize")));
  EXPECT_THAT(text_of("Figures"), Says("0 requantizes"));
}

TEST_F(Journey, TwoWidthsOfOneWeightCostACopy) {
  GraphBuilder g;
  const TensorId x = g.input("features", {1, 64});
  const TensorId shared = g.weights("tied/weights", {64, 64});
  const Options options("FullyConnectedOptions");
  const TensorId first = g.op(OpCode::FULLY_CONNECTED, {x, shared}, "encode", {1, 64}, options);
  save_model(g.finish({g.op(OpCode::FULLY_CONNECTED, {first, shared}, "decode", {1, 64}, options)}),
             "tied.tflite");
  open("tied.tflite");
  choose("Preset", "dynamic_wi8_afp32");
  EXPECT_EQ(summary().copies, 0);
  click_op(0);
  choose("Weights", "4 bits");
  EXPECT_EQ(step_before(0, 1), "copy");
  click_tensor("tied/weights");
  illustrate("copy");
  const auto& copy = snapshot().assessment->conversions.at(0);
  EXPECT_GE(copy.reason->cost.file_bytes, 64 * 64 / 2);
  EXPECT_THAT(text_of("Instructions"), Says("KiB in the file"));
  EXPECT_THAT(text_of("Conversions"), Says("Copy | tied/weights | FULLY_CONNECTED #0"));
}

TEST_F(Journey, ADraggedRangeSetsTheExportedScale) {
  open_digits();
  click_tensor("head/conv");
  const QString before = text_of("Range figures");
  const int steps = window->document().undo_stack().count();
  QWidget* plot = find<QWidget>("histogram");
  QPoint handle(plot->width(), plot->height() / 2);
  while (plot->cursor().shape() != Qt::SizeHorCursor && --handle.rx() > 0) {
    QMouseEvent move(QEvent::MouseMove, handle, plot->mapToGlobal(handle), {}, {}, {});
    QApplication::sendEvent(plot, &move);
  }
  drag(plot, handle, handle - QPoint(90, 0));
  illustrate("range", find<QWidget>("Histogram"));
  EXPECT_NE(text_of("Range figures").section("SNR", 1), before.section("SNR", 1));
  EXPECT_THAT(text_of("Range figures"), Not(Says("clips 0%")));
  EXPECT_EQ(window->document().undo_stack().count(), steps + 1);

  const Range pinned = std::get<Range>(snapshot().settings->recipe.pins.at(0).value);
  EXPECT_LT(pinned.max, 0.8 * snapshot().statistics->find(selection().tensor_ref())->max);
  export_to("narrow.tflite");
  const Model written = read_tflite("narrow.tflite");
  EXPECT_FLOAT_EQ(tensor_in(written, "head/conv").quantization.scales.at(0), pinned.width() / 255);
}

TEST_F(Journey, KeepingTheWorstOpFloatImprovesTheOutput) {
  open_digits();
  choose("Preset", "dynamic_wi4_afp32");
  click("Quantize");
  const double before = snapshot().comparison->worst_output_snr_db();
  choose("Colour by", "Colour by error");
  click_tab("Errors by layer");
  click_row("Errors", 0);
  const ui::Scene& scene = window->graph().view().scene();
  const ui::Colouring& colouring = scene.overlay->colouring;
  EXPECT_EQ(colouring.swatch_of[selection().ops.at(0)], colouring.legend.size() - 1);
  illustrate("errors");
  click("Float");
  EXPECT_THAT(text_of("Figures"), Says("edited since Quantize"));
  click("Quantize");
  EXPECT_GT(snapshot().comparison->worst_output_snr_db(), before);
}

TEST_F(Journey, AProjectSurvivesAMoveAndRepeatsOnTheCommandLine) {
  std::filesystem::create_directory("here");
  std::filesystem::current_path("here");
  open_digits();
  draw_photos("photos", 4);
  add_data("photos");
  click("Use the photos");
  click_op(6);
  press("3");
  click_row("Conversions", 0);
  click("Fix:");
  press("Ctrl+S");
  answer_file_dialog("digits.qloupe");
  EXPECT_FALSE(window->isWindowModified());
  const Settings saved = *snapshot().settings;
  export_to("before.tflite");

  std::filesystem::current_path(folder.path());
  std::filesystem::rename("here", "there");
  open("there/digits.qloupe");
  EXPECT_EQ(*snapshot().settings, saved);
  EXPECT_EQ(snapshot().samples->size(), 404);
  EXPECT_EQ(export_to("after.tflite"),
            "quantloupe-cli quantize there/digits.qloupe -o after.tflite");
  ASSERT_EQ(run_command("quantloupe-cli quantize there/digits.qloupe -o typed.tflite"), 0);
  EXPECT_TRUE(contents_of("after.tflite") == contents_of("there/before.tflite"));
  EXPECT_TRUE(contents_of("typed.tflite") == contents_of("there/before.tflite"));
}

}  // namespace
}  // namespace ql::test
