// The guide's journeys with a detector and with a stream.

#include <QtWidgets>
#include <random>

#include "core/data/arrays.h"
#include "core/format/tflite.h"
#include "tests/gui/user.h"
#include "tests/support/graph_builder.h"

namespace ql::test {
namespace {

using testing::Not;

class Outputs : public User {
 protected:
  static std::vector<float> noise(size_t count) {
    static std::mt19937 random(1);
    std::vector<float> values(count);
    std::ranges::generate(values, [] { return std::normal_distribution<float>()(random); });
    return values;
  }

  /// Feature 0 makes a detection. Feature 1 is huge in a few places of one sample, and else 0.
  static void save_detector() {
    GraphBuilder g;
    const TensorId x = g.input("features", {64, 2});
    const auto head = [&](const std::string& name, int units, const std::vector<float>& weights,
                          float bias) {
      return g.op(OpCode::FULLY_CONNECTED,
                  {x, g.constant(name + "/weights", {units, 2}, weights),
                   g.constant(name + "/bias", {units}, std::vector(units, bias))},
                  name, {64, units}, g.graph().ops.front().options);
    };
    g.dense(x, "unused", 1);
    const TensorId boxes = head("boxes", 4, {9, 10, -7, 20, 5, -30, 3, 40}, 0);
    const TensorId scores = head("scores", 1, {3, -30}, -6);
    g.graph().ops.erase(g.graph().ops.begin());
    save_model(g.finish({boxes, scores}), "detector.tflite");
    std::vector<float> values = noise(size_t{100} * 128);
    for (size_t i = 1; i < values.size(); i += 2) values[i] = i / 16 == 56 ? 300 : 0;
    write_npz("scenes.npz", {Array::of("features", Value::of({100, 64, 2}, values))});
  }

  /// A leaky integrator, whose first cell gains 1 at every step.
  static void save_stream() {
    GraphBuilder g;
    const TensorId x = g.input("frame", {1, 8});
    const TensorId state = g.input("state_in", {1, 8});
    const auto row = [&](const char* name, float first, float rest) {
      std::vector<float> values(8, rest);
      values[0] = first;
      return g.constant(name, {8}, values);
    };
    const TensorId drive =
        g.op(OpCode::ADD, {g.dense(x, "mix", 8), row("growth", 1, 0)}, "drive", {1, 8});
    const TensorId kept = g.op(OpCode::MUL, {state, row("leak", 1, 0.5F)}, "kept", {1, 8});
    const TensorId cell = g.op(OpCode::ADD, {kept, drive}, "state_out", {1, 8});
    save_model(g.finish({g.op(OpCode::TANH, {cell}, "mask", {1, 8}), cell}), "stream.tflite");
    std::filesystem::create_directory("recordings");
    for (int i = 0; i < 3; ++i)
      write_npz(fmt::format("recordings/{}.npz", i),
                {Array::of("frame", Value::of({300, 8}, noise(2400)))});
  }

  void expect_the_command_to_repeat_the_export() {
    const QString line = export_to("out.tflite");
    std::filesystem::rename("out.tflite", "window.tflite");
    ASSERT_EQ(run_command(line), 0) << line.toStdString();
    EXPECT_TRUE(contents_of("out.tflite") == contents_of("window.tflite"));
  }

  static float output_step(size_t position) {
    const Model model = read_tflite("out.tflite");
    const Subgraph& graph = model.subgraphs.front();
    return graph.tensors[graph.outputs.at(position)].quantization.scales.at(0);
  }
};

TEST_F(Outputs, ADetectorIsExportedOnceItsOutputsHaveRoles) {
  save_detector();
  open("detector.tflite");
  add_data("scenes.npz");
  click_tab("Problems");
  EXPECT_THAT(text_of("Problems"), Says("Stops the export"));
  EXPECT_THAT(text_of("Problems"), Says("scenes.npz[7]"));
  click("Fix: Pin 'scores'");
  EXPECT_THAT(text_of("Problems"), Not(Says("The output 'scores'")));
  press("Ctrl+Z");
  click("Fix: Treat 'boxes' as boxes and 'scores' as logits");
  EXPECT_THAT(text_of("Problems"), Not(Says("Stops the export")));
  click_tab("Outputs");
  choose("Detail of scores", "threshold 0.25");
  click("Quantize");
  const Detections::Counts found = snapshot().comparison->outputs[1].detections.value().values;
  EXPECT_GT(found.expected, 200);
  EXPECT_LT(found.missed + found.extra, found.expected / 10);
  EXPECT_THAT(text_of("Outputs"), Says(QString("Detections: %1 in float").arg(found.expected)));
  illustrate("detector");
  expect_the_command_to_repeat_the_export();
  EXPECT_LT(output_step(0), 1);
  EXPECT_LT(output_step(1), 0.1);
}

TEST_F(Outputs, RolesAreSuggestedChosenAndUndone) {
  save_detector();
  open("detector.tflite");
  add_data("scenes.npz");
  click_tab("Outputs");
  click("Suggested: Treat");
  EXPECT_EQ(snapshot().settings->recipe.roles.size(), 2);
  EXPECT_THAT(text_of("Outputs"), Not(Says("Suggested")));
  press("Ctrl+Z");
  choose("Role of boxes", "ignored");
  EXPECT_THAT(snapshot().settings->recipe.roles,
              testing::ElementsAre(OutputRole{"boxes", RoleKind::kIgnored}));
}

TEST_F(Outputs, AStreamRunsOnItsOwnState) {
  save_stream();
  open("stream.tflite");
  add_data("recordings");
  click("Feed the state back");
  ASSERT_EQ(refusal(), "");
  press("Ctrl+S");
  answer_file_dialog("stream.qloupe");
  click("Quantize");
  click_tab("Problems");
  EXPECT_THAT(text_of("Problems"), Says("grows with time"));
  click_tab("Outputs");
  EXPECT_THAT(text_of("Outputs"), Says("SNR against time"));
  EXPECT_GT(snapshot().comparison->worst_output_snr_db(), 20);
  illustrate("stream");
  expect_the_command_to_repeat_the_export();
  EXPECT_LT(output_step(1), 0.1);
}

TEST_F(Outputs, StateThatStayedConstantIsFedBackByAClick) {
  save_stream();
  write_npz("zeros.npz", {Array::of("frame", Value::of({50, 8}, noise(400))),
                          Array::of("state_in", Value::zeros(DataType::FLOAT32, {50, 8}))});
  open("stream.tflite");
  add_data("zeros.npz");
  click_tab("Problems");
  EXPECT_THAT(text_of("Problems"), Says("looks like state"));
  click_tab("Outputs");
  click("Suggested: Feed 'state_out' back into 'state_in'");
  EXPECT_TRUE(snapshot().assessment->plan.warnings.empty());
  choose("Feed of state_out", "not fed back");
  EXPECT_EQ(snapshot().assessment->plan.warnings.size(), 1);
}

}  // namespace
}  // namespace ql::test
