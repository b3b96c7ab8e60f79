// Data for single inputs, ties and pins.

#include <QtWidgets>

#include "core/data/arrays.h"
#include "core/format/tflite.h"
#include "tests/gui/user.h"
#include "tests/support/graph_builder.h"

namespace ql::test {
namespace {

class Tensors : public User {
 protected:
  Tensors() {
    GraphBuilder g;
    const TensorId photo = g.input("photo", {1, 8, 8, 3});
    const TensorId hint = g.input("hint", {1, 4});
    save_model(
        g.finish({g.op(OpCode::TANH, {photo}, "seen", {1, 8, 8, 3}), g.dense(hint, "read", 4)}),
        "two.tflite");
    std::filesystem::create_directory("photos");
    for (int i = 0; i < 3; ++i) {
      QImage picture(16, 16, QImage::Format_RGB32);
      picture.fill(qRgb(51 * i, 0, 0));
      picture.save(QString("photos/%1.png").arg(i));
    }
    open("two.tflite");
  }

  /// The n-th holds n + 1 four times.
  static void save_hints(int count) {
    std::vector<float> values;
    for (int i = 1; i <= count; ++i) values.insert(values.end(), 4, static_cast<float>(i));
    write_npz("hints.npz", {Array::of("any", Value::of({count, 4}, values))});
  }
  void add_photos_and_hints() {
    add_data("photos");
    fill("hint", "hints.npz");
    click("Use the data");
    click("Use the photos");
  }
  float exported_scale(const std::string& name) {
    const Model model = read_tflite("out.tflite");
    const auto& tensors = model.subgraphs.front().tensors;
    return tensors.at(std::ranges::find(tensors, name, &Tensor::name) - tensors.begin())
        .quantization.scales.at(0);
  }
};

TEST_F(Tensors, PhotosGoToOneInputAndAnArrayToAnother) {
  save_hints(3);
  add_photos_and_hints();
  ASSERT_EQ(refusal(), "");
  ASSERT_EQ(snapshot().samples->size(), 3);
  const std::vector<Value> last = snapshot().samples->inputs(2);
  EXPECT_FLOAT_EQ(last[0].as<float>()[0], 0.4F);
  EXPECT_EQ(last[1].as<float>()[0], 3);
  EXPECT_THAT(snapshot().samples->name(2), testing::HasSubstr("2.png"));
  press("Ctrl+S");
  answer_file_dialog("two.qloupe");
  const QString line = export_to("out.tflite");
  std::filesystem::rename("out.tflite", "window.tflite");
  ASSERT_EQ(run_command(line), 0);
  EXPECT_TRUE(contents_of("out.tflite") == contents_of("window.tflite"));
  click("Data");
  pick("Remove photos and the other");
  EXPECT_TRUE(window->document().project().data.empty());
}

TEST_F(Tensors, InputsNeedAsManySamplesAsEachOtherOrOne) {
  save_hints(2);
  add_photos_and_hints();
  EXPECT_THAT(refusal(), Says("has 2 samples for the input 'hint', but there are 3 for 'photo'"));
  save_hints(1);
  click("Data");
  pick("Data for each input");
  fill("photo", "photos");
  fill("hint", "hints.npz");
  illustrate("inputs", QApplication::activeModalWidget());
  click("Use the data");
  click("Use the photos");
  ASSERT_NE(snapshot().samples, nullptr);
  EXPECT_EQ(snapshot().samples->inputs(2)[1].as<float>()[0], 1);
}

TEST_F(Tensors, TiedOnesAreExportedWithOneScale) {
  save_hints(3);
  add_photos_and_hints();
  export_to("out.tflite");
  EXPECT_LT(exported_scale("photo"), exported_scale("hint") / 2);
  std::filesystem::remove("out.tflite");
  click_tensor("read/weights");
  click_tensor("photo", Qt::ControlModifier);
  EXPECT_THAT(text_of("Recipe"), Says("read/weights is not a float activation"));
  click_tensor("photo");
  click_tensor("hint", Qt::ControlModifier);
  click("Share one scale");
  export_to("out.tflite");
  EXPECT_EQ(exported_scale("photo"), exported_scale("hint"));
  click_link("Untie");
  EXPECT_TRUE(snapshot().settings->recipe.ties.empty());
}

TEST_F(Tensors, AnInputsRangeIsPinnedWithoutData) {
  click_tensor("photo");
  click_tab("Recipe");
  choose("Pinned range", "-1 to 1");
  click_tensor("hint");
  click_tab("Recipe");
  fill("Lowest", "5.1");
  fill("Highest", "0");
  EXPECT_FALSE(find<QPushButton>("Pin")->isEnabled());
  fill("Lowest", "0");
  fill("Highest", "5.1");
  press("Return");
  click_tensor("read");
  click_tab("Recipe");
  choose("Pinned range", "0 to 255");
  export_to("out.tflite");
  EXPECT_FLOAT_EQ(exported_scale("photo"), 2.0F / 255);
  EXPECT_FLOAT_EQ(exported_scale("hint"), 0.02F);
}

}  // namespace
}  // namespace ql::test
