#include <QtWidgets>

#include "core/pipeline/optimize.h"
#include "core/recipe/recipe_json.h"
#include "core/support/output_file.h"
#include "tests/gui/models.h"
#include "tests/gui/user.h"

namespace ql::test {
namespace {

class Passes : public User {
 protected:
  void pick_pass(std::string_view name) {
    click_tab("Passes");
    click_row("Passes to run", static_cast<int>(find_pass(name) - all_passes().data()));
  }
  size_t op_count() { return snapshot().model().subgraphs.front().ops.size(); }
  Mode mode_of(int op) {
    return snapshot().assessment->plan.op({SubgraphId(0), OpId(op)}).scheme.mode();
  }
  void expect_the_project_to_repeat_the_export() {
    press("Ctrl+S");
    answer_file_dialog("kept.qloupe");
    const Project saved = window->document().project();
    const size_t ops = op_count();
    const QString line = export_to("out.tflite");
    std::filesystem::rename("out.tflite", "window.tflite");
    EXPECT_EQ(line, "quantloupe-cli quantize kept.qloupe -o out.tflite");
    ASSERT_EQ(run_command(line), 0);
    EXPECT_TRUE(contents_of("out.tflite") == contents_of("window.tflite"));
    open("kept.qloupe");
    EXPECT_TRUE(window->document().project() == saved);
    EXPECT_EQ(op_count(), ops);
  }
};

TEST_F(Passes, AnOpThatCameQuantizedIsRedoneOnlyOnRequest) {
  open_digits();
  export_to("int8.tflite");
  press("Ctrl+S");
  answer_file_dialog("digits.qloupe");
  open("int8.tflite");
  const auto& ops = snapshot().model().subgraphs.front().ops;
  const auto dense =
      static_cast<int>(std::ranges::find(ops, OpCode::FULLY_CONNECTED, &Op::code) - ops.begin());
  EXPECT_EQ(mode_of(dense), Mode::kFloat) << "the recipe has no say in it";
  click_op(dense);
  command("Edit", "Quantize the selected ops anew");

  EXPECT_EQ(snapshot().model().op({SubgraphId(0), OpId(dense + 1)}).code, OpCode::FULLY_CONNECTED);
  EXPECT_EQ(mode_of(dense + 1), Mode::kStatic);
  expect_the_project_to_repeat_the_export();
}

TEST_F(Passes, OneIsPreviewedAppliedUndoneAndKeptInTheProject) {
  save_model(model_with_dead_ops(), "net.tflite");
  open("net.tflite");
  choose("Preset", "dynamic_wi8_afp32");
  // Its name does not tell it from op 5, so its rule holds its index.
  click_op(4);
  click("Float");
  pick_pass("prune");
  EXPECT_EQ(find<QTreeView>("Passes to run")->model()->rowCount(), all_passes().size());
  EXPECT_THAT(text_of("Preview"), Says("Change | FULLY_CONNECTED #1"));
  EXPECT_THAT(text_of("Preview"), Says("Left alone | Log #2"));
  EXPECT_EQ(op_count(), 6);
  click_row("Preview", 0);
  EXPECT_THAT(selection().ops, testing::ElementsAre(testing::Lt(OpId(2))));
  illustrate("passes");

  click("Apply");
  EXPECT_EQ(op_count(), 4);
  EXPECT_EQ(mode_of(2), Mode::kFloat);
  EXPECT_EQ(mode_of(3), Mode::kDynamic);
  EXPECT_THAT(text_of("Passes to run"), Says("prune | applied"));
  press("Ctrl+Z");
  EXPECT_EQ(op_count(), 6);
  EXPECT_EQ(mode_of(4), Mode::kFloat);
  press("Ctrl+Y");
  expect_the_project_to_repeat_the_export();
}

TEST_F(Passes, AQuantizedModelIsMadeFloatAndCalibratedAnew) {
  open_digits();
  export_to("int8.tflite");
  open("int8.tflite");
  click("Discard");
  add_data("digits.npz");
  pick_pass("dequantize");
  click("Apply");
  click("Quantize");
  EXPECT_EQ(summary().static_ops, op_count());
  EXPECT_GT(snapshot().comparison->top1.value_or(0), 0.95);
  expect_the_project_to_repeat_the_export();
}

TEST_F(Passes, ARecipeThatPrunesChannelsRunsThatPass) {
  std::filesystem::copy_file(project_path("resources/example/digits.tflite"), "digits.tflite");
  Recipe recipe = load_recipe("dynamic_wi8_afp32");
  recipe.prune_channels = true;
  write_file("pruning.json", format_recipe(recipe));
  open("digits.tflite");
  command("Model", "Load a recipe");
  answer_file_dialog("pruning.json");
  EXPECT_TRUE(window->document().project().passes == std::vector<PassStep>{{"prune-channels"}});
  export_to("window.tflite");
  ASSERT_EQ(
      run_command("quantloupe-cli quantize digits.tflite --recipe pruning.json -o typed.tflite"),
      0);
  EXPECT_TRUE(contents_of("window.tflite") == contents_of("typed.tflite"));
}

}  // namespace
}  // namespace ql::test
