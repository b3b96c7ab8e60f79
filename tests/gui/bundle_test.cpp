#include <QtWidgets>

#include "tests/gui/models.h"
#include "tests/gui/user.h"

namespace ql::test {
namespace {

class Bundles : public User {
 protected:
  Bundles() {
    save_example_bundle("lm.litertlm");
    open("lm.litertlm");
  }
  size_t op_count() { return snapshot().model().subgraphs.front().ops.size(); }
};

std::string section_of(const std::filesystem::path& file, size_t index) {
  const Bundle::Section section = read_bundle(file).sections.at(index);
  return contents_of(file).substr(section.begin, section.end - section.begin);
}

TEST_F(Bundles, EachModelHasItsOwnRecipeAndDataAndTheRestIsUntouched) {
  EXPECT_EQ(op_count(), 1);
  choose("Preset", "dynamic_wi4_afp32");
  choose("Model of the bundle", "tf_lite_embedder");
  EXPECT_EQ(find<QComboBox>("Preset")->currentText(), "dynamic_wi8_afp32");
  choose("Preset", "static_wi8_ai8");
  add_data(project_path("resources/example/digits.npz"));
  choose("Model of the bundle", "tf_lite_decoder");
  EXPECT_EQ(snapshot().samples, nullptr);
  press("Ctrl+S");
  answer_file_dialog("lm.qloupe");
  const Project saved = window->document().project();
  const QString line = export_to("out.litertlm");
  ASSERT_EQ(refusal(), "");

  EXPECT_EQ(section_of("out.litertlm", 1), "the tokenizer's own bytes");
  ASSERT_EQ(
      run_command("quantloupe-cli quantize lm.litertlm#0 --recipe dynamic_wi4_afp32 -o 0.tflite"),
      0);
  EXPECT_TRUE(section_of("out.litertlm", 0) == contents_of("0.tflite"));
  EXPECT_EQ(read_bundle("out.litertlm").read_model(2).subgraphs.front().tensors.back().type,
            DataType::INT8);
  std::filesystem::rename("out.litertlm", "window.litertlm");
  ASSERT_EQ(run_command(line), 0);
  EXPECT_TRUE(contents_of("out.litertlm") == contents_of("window.litertlm"));
  open("lm.qloupe");
  EXPECT_TRUE(window->document().project() == saved);
}

TEST_F(Bundles, TurningIsNoEditAndUndoTurnsToTheModelThatItChanges) {
  choose("Model of the bundle", "tf_lite_embedder");
  EXPECT_FALSE(window->isWindowModified());
  choose("Preset", "none");
  choose("Model of the bundle", "tf_lite_decoder");
  export_to("out.litertlm");
  EXPECT_TRUE(section_of("out.litertlm", 2) == section_of("lm.litertlm", 2));
  EXPECT_LT(section_of("out.litertlm", 0).size(), section_of("lm.litertlm", 0).size() / 3);
  press("Ctrl+Z");
  EXPECT_EQ(op_count(), 10);
  EXPECT_EQ(find<QComboBox>("Preset")->currentText(), "dynamic_wi8_afp32");
  EXPECT_THAT(find<QComboBox>("Model of the bundle")->currentText(), Says("tf_lite_embedder"));
}

TEST_F(Bundles, AModelThatIsNotOnShowCanStopTheExport) {
  choose("Preset", "static_wi8_ai8");
  choose("Model of the bundle", "tf_lite_embedder");
  export_to("out.litertlm");
  EXPECT_THAT(refusal(), Says("tf_lite_decoder stops the export"));
  EXPECT_FALSE(std::filesystem::exists("out.litertlm"));
}

}  // namespace
}  // namespace ql::test
