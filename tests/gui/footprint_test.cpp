#include <QLineEdit>
#include <QSpinBox>

#include "core/format/tflite.h"
#include "core/support/text.h"
#include "tests/gui/user.h"

namespace ql::test {
namespace {

class Footprint : public User {};

TEST_F(Footprint, TheModelsPageSplitsTheSizeAndLinksToThePeak) {
  open_digits();
  click_tab("Properties");
  const ActivationMemory opened = activation_memory(snapshot().model());
  const auto figure = [](int64_t bytes) { return QString::fromStdString(format_bytes(bytes)); };
  EXPECT_THAT(text_of("Properties"), Says("Scales and zero points"));
  EXPECT_THAT(text_of("Properties"), Says(figure(opened.bytes()) + ", peak at"));
  click("Quantize");
  const int64_t exported = snapshot().outcome->quantized.memory.bytes();
  EXPECT_LT(exported, opened.bytes() / 3);
  EXPECT_THAT(text_of("Properties"), Says(figure(exported) + ", peak at"));
  illustrate("footprint");
  click_link(QString::fromStdString(op_label(snapshot().model().subgraphs.front(), opened.op.op)));
  EXPECT_EQ(selection().ops, std::vector{opened.op.op});
}

TEST_F(Footprint, TheExportsCommandWritesTheSameArray) {
  open_digits();
  click("Export…");
  type("tiny.tflite");
  click("Strip names");
  click("A C array");
  find<QSpinBox>("Memory limit")->setFocus();
  type("100");
  press("Tab");
  EXPECT_THAT(text_of("Findings"), Says("the limit is 100"));
  EXPECT_THROW(click("Export"), Error);
  find<QSpinBox>("Memory limit")->setFocus();
  type("64000");
  press("Tab");
  illustrate("export-micro", QApplication::activeModalWidget());
  const QString line = find<QLineEdit>("Command")->text();
  EXPECT_THAT(line, Says("--max-ram 64000 --strip-names --c-array tiny.cc -o tiny.tflite"));
  click("Export");

  const std::string model = contents_of("tiny.tflite");
  const std::string source = contents_of("tiny.cc");
  EXPECT_THAT(source, testing::HasSubstr(fmt::format("g_tiny_data_size = {};", model.size())));
  EXPECT_THAT(model, testing::Not(testing::HasSubstr("stem/weights")));
  std::filesystem::remove("tiny.tflite");
  std::filesystem::remove("tiny.cc");
  ASSERT_EQ(run_command(line), 0);
  EXPECT_TRUE(contents_of("tiny.tflite") == model && contents_of("tiny.cc") == source);
}

TEST_F(Footprint, TunePrunesFirstAsTheCommandLineDoes) {
  Model model = read_tflite(project_path("resources/example/digits.tflite"));
  const Subgraph& graph = model.subgraphs.front();
  Buffer& stored = model.buffers[graph.tensors[graph.ops[OpId(6)].inputs[1]].buffer];
  std::vector<float> weights = stored.read_all<float>();
  std::fill_n(weights.begin(), weights.size() / 2, 0.0F);
  stored = Buffer::of(weights);
  save_model(model, "dead.tflite");
  std::filesystem::copy_file(project_path("resources/example/digits.npz"), "digits.npz");
  open("dead.tflite");
  add_data("digits.npz");
  click_tab("Tune");
  choose("Goal", "Size");
  fill("Limit", "16");
  click("Tune");
  EXPECT_THAT(text_of("Verdict"), Says("Goal met"));
  EXPECT_TRUE(window->document().project().passes == std::vector<PassStep>{{"prune-channels"}});
  export_to("window.tflite");
  ASSERT_EQ(run_command("quantloupe-cli tune dead.tflite --recipe static_wi8_ai8 --data digits.npz "
                        "--max-bytes 16384 -o typed.tflite"),
            0);
  EXPECT_TRUE(contents_of("window.tflite") == contents_of("typed.tflite"));
}

}  // namespace
}  // namespace ql::test
