// Edits, undos, opens, passes, searches and cancels in any order, without waiting for the jobs that
// they start. It is meant for sanitizer builds above all.

#include <QtWidgets>
#include <random>

#include "core/data/arrays.h"
#include "core/pipeline/project_model.h"
#include "core/recipe/presets.h"
#include "tests/gui/models.h"
#include "tests/gui/user.h"
#include "tests/support/graph_builder.h"
#include "widgets/common/tuning.h"
#include "widgets/graph/graph_panel.h"
#include "widgets/recipe/scheme_choices.h"

namespace ql::test {
namespace {

using RandomWalk = User;

TEST_F(RandomWalk, EndsInTheStateThatItsProjectDescribes) {
  open_digits();
  // Few enough that searches get to finish now and then.
  const Value images = read_arrays("digits.npz").front().read(0, {8, 8, 8, 1});
  write_npz("few.npz", {Array::of("image", images)});
  save_model(model_with_dead_ops(), "dead.tflite");
  save_example_bundle("lm.litertlm");
  GraphBuilder g;
  TensorId x = g.input("x", {1, 8});
  for (int i = 0; i < 300; ++i) x = g.dense(x, fmt::format("block_{}/dense_{}", i / 10, i), 8);
  save_model(g.finish({x}), "chain.tflite");

  std::mt19937 random(qEnvironmentVariableIntValue("QUANTLOUPE_WALK"));
  const auto below = [&](size_t limit) { return static_cast<int>(random() % limit); };
  const auto any_of = [&](const auto& items) { return items[below(items.size())]; };
  ui::Document& document = window->document();
  ui::GraphView& view = window->graph().view();
  const auto graph = [&]() -> const Subgraph& { return snapshot().model().subgraphs.front(); };
  const auto any_op = [&] { return OpRef{SubgraphId(0), OpId(below(graph().ops.size()))}; };
  const auto any_tensor = [&] {
    return TensorRef{SubgraphId(0), TensorId(below(graph().tensors.size()))};
  };
  const auto any_pixel = [&] { return QPoint(below(view.width()), below(view.height())); };
  const ui::OpenRequest digits{.path = "digits.tflite", .data = {"digits.npz"}};
  const ui::OpenRequest few{.path = "digits.tflite", .data = {"few.npz"}};
  const std::vector<ui::OpenRequest> files = {
      digits, few, few, few, {"chain.tflite"}, {"dead.tflite"}, {"lm.litertlm"}};
  const std::vector<std::vector<DataSource>> data = {
      {},
      {{folder / "digits.npz"}},
      {{folder / "few.npz"}},
      {{.path = folder / "few.npz", .input = "image"}}};
  const std::vector<std::function<void()>> moves = {
      [&] {
        document.edit(SetScheme{{any_op()}, any_of(ui::usual_schemes())});
      },
      [&] {
        document.edit(SetRoles{{{"0", any_of(std::array{RoleKind::kRaw, RoleKind::kLogits})}}});
      },
      [&] {
        document.edit(SetPin{any_tensor(), Range{-1, 1.0F + static_cast<float>(below(9))}});
      },
      [&] { document.set_settings({any_of(all_presets()).recipe}, "Preset"); },
      [&] { document.set_data(any_of(data), "Data"); },
      [&] {
        Settings settings = document.project().settings;
        settings.recipe.ties = {{any_tensor(), any_tensor()}};
        document.set_settings(settings, "Tie");
      },
      [&] { document.apply_pass({std::string(any_of(all_passes()).name)}); },
      [&] {
        const std::vector<Project>& others = document.project().other_models;
        if (!others.empty()) document.turn_to(any_of(others).model);
      },
      [&] { document.measure_sensitivity(); },
      [&] {
        if (snapshot().samples && snapshot().samples->size() == 8)
          document.tune({.most_bytes = 24 << 10});
      },
      [&] {
        const auto tuning = snapshot().tuning;
        if (tuning)
          document.set_settings(tuning->settings_at(below(tuning->front.size())), "Point");
      },
      [&] { QTest::mouseClick(&view, Qt::LeftButton, Qt::ControlModifier, any_pixel()); },
      [&] { document.undo_stack().undo(); },
      [&] { document.undo_stack().redo(); },
      [&] { document.quantize(); },
      [&] { document.cancel_jobs(); },
      [&] {
        document.export_files({"walk.tflite", true, true});
      },
      [&] { document.select(ui::Selection::of(any_op())); },
      [&] { document.select(ui::Selection::of(any_tensor())); },
      [&] {
        if (below(3) == 0) document.open(any_of(files));
      },
      [&] { QTest::mouseClick(&view, Qt::LeftButton, {}, any_pixel()); },
      [&] { QTest::mouseDClick(&view, Qt::LeftButton, {}, any_pixel()); },
      [&] {
        QTest::keyClick(&view, any_of(std::array{Qt::Key_Up, Qt::Key_Down, Qt::Key_Left,
                                                 Qt::Key_Space, Qt::Key_Home, Qt::Key_3}));
      },
      [&] { window->graph().set_colour_by(static_cast<ui::ColourBy>(below(6))); },
      [&] { any_of(window->graph().findChild<QButtonGroup*>()->buttons())->click(); },
      [&] {
        QTabBar* bar = any_of(window->findChildren<QTabBar*>());
        if (bar->count() > 0) bar->setCurrentIndex(below(bar->count()));
      },
      [&] {
        if (below(4) == 0) settle();
      },
  };
  for (int step = 0; step < 800; ++step) {
    any_of(moves)();
    if (below(3) > 0) QTest::qWait(below(4));
  }

  settle();
  EXPECT_EQ(*snapshot().settings, document.project().settings);
  if (snapshot().assessment) {
    EXPECT_EQ(snapshot().assessment->settings, document.project().settings);
  }
  const auto described = open_project_model(document.project());
  EXPECT_EQ(view.scene().diagram->request.model->path(), described->model().path());
  EXPECT_EQ(graph().ops.size(), described->model().subgraphs.front().ops.size());

  document.open(digits);
  settle();
  click("Export…");
  type("last.tflite");
  click("Export");
  ASSERT_EQ(run_command("quantloupe-cli quantize digits.tflite --recipe static_wi8_ai8 --data "
                        "digits.npz -o typed.tflite"),
            0);
  EXPECT_TRUE(contents_of("last.tflite") == contents_of("typed.tflite"));
}

}  // namespace
}  // namespace ql::test
