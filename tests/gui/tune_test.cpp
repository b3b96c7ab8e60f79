#include <QtWidgets>

#include "tests/gui/user.h"
#include "widgets/common/tuning.h"
#include "widgets/graph/graph_panel.h"
#include "widgets/plots/front_plot.h"

namespace ql::test {
namespace {

class Tune : public User {
 protected:
  Tune() {
    open_digits();
    click_tab("Tune");
  }

  void set_goal(const QString& goal, const QString& limit) {
    choose("Goal", goal);
    fill("Limit", limit);
  }
  const Settings& settings() { return window->document().project().settings; }
};

TEST_F(Tune, ASizeLimitGivesTheCommandLinesModelAndAClickAnother) {
  const Settings before = settings();
  set_goal("Size", "24");
  click("Tune");
  EXPECT_THAT(text_of("Verdict"), Says("Goal met"));
  illustrate("tune");
  export_to("window.tflite");
  EXPECT_LE(std::filesystem::file_size("window.tflite"), 24 << 10);
  ASSERT_EQ(run_command("quantloupe-cli tune digits.tflite --recipe static_wi8_ai8 --data "
                        "digits.npz --max-bytes 24576 -o typed.tflite"),
            0);
  EXPECT_TRUE(contents_of("window.tflite") == contents_of("typed.tflite"));

  const Settings tuned = settings();
  const size_t last = snapshot().tuning->front.size() - 1;
  auto* plot = static_cast<ui::FrontPlot*>(find<QWidget>("Size against SNR"));
  click_on(plot, plot->place_of(last));
  EXPECT_EQ(summary().static_ops, 0);
  EXPECT_THAT(text_of("Verdict"), Says("In use: "));
  press("Left");
  EXPECT_EQ(settings().recipe, snapshot().tuning->front[last - 1].recipe);
  press("Ctrl+Z");
  press("Ctrl+Z");
  EXPECT_EQ(settings(), tuned);
  press("Ctrl+Z");
  EXPECT_EQ(settings(), before);
}

TEST_F(Tune, AnUnreachableGoalIsSaidSoAndChangesNothing) {
  const Settings before = settings();
  fill("Limit", "2");
  press("Return");
  EXPECT_THAT(text_of("Verdict"), Says("No recipe fits into 2"));
  EXPECT_THAT(text_of("Verdict"), Says("The nearest: "));
  EXPECT_EQ(settings(), before);
  click_link("Use it");
  EXPECT_EQ(settings().recipe, snapshot().tuning->front[snapshot().tuning->chosen.point].recipe);
  EXPECT_NE(settings(), before);

  set_goal("Top-1", "1");
  fill("RAM limit", "0.5");
  click("Tune");
  EXPECT_THAT(text_of("Verdict"), Says("No recipe keeps the activations within 512"));
  EXPECT_EQ(snapshot().tuning->settings, before);
}

TEST_F(Tune, AnSnrGoalIsMetAndASearchCanBeStopped) {
  set_goal("SNR", "55");
  for (const char* name : {"Tune", "Stop"}) {
    // Neither click lets the search's result in.
    QTest::mouseClick(find<QPushButton>(name), Qt::LeftButton);
  }
  settle();
  EXPECT_EQ(snapshot().tuning, nullptr);
  EXPECT_EQ(refusal(), "");
  click("Tune");
  ASSERT_NE(snapshot().comparison, nullptr);
  EXPECT_GE(snapshot().tuning->chosen.snr_db, 55);
  EXPECT_LT(snapshot().outcome->bytes, std::filesystem::file_size("digits.tflite"));
  EXPECT_EQ(snapshot().fresh_outcome()->settings, settings());
}

TEST_F(Tune, SensitivityColoursTheGraphAndItsTableSelectsAndEdits) {
  choose("Colour by", "Colour by sensitivity");
  click_tab("Sensitivity");
  click_row("Costs", 0);
  ASSERT_EQ(selection().ops.size(), 1);
  const OpId worst = selection().ops.front();
  const auto colour = [&] {
    const ui::Colouring& colouring = window->graph().view().scene().overlay->colouring;
    return colouring.legend[colouring.swatch_of[worst]].colour;
  };
  EXPECT_EQ(colour(), ui::heat_colour(1));
  illustrate("sensitivity");

  click_row("Costs", 0, 4, true);
  EXPECT_EQ(snapshot().assessment->plan.op({SubgraphId(0), worst}).scheme.activations->bits, 16);
  EXPECT_NE(colour(), ui::heat_colour(1));
  const OpId other(worst.value == 0 ? 1 : 0);
  click_op(other.value);
  EXPECT_EQ(find<QTreeView>("Costs")->currentIndex().data().toString().toStdString(),
            op_label(snapshot().model().subgraphs.front(), other));
}

}  // namespace
}  // namespace ql::test
