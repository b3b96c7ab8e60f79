// Takes the real window through its jobs on one model, and prints a line for each: its name, a tab,
// and the milliseconds from the request until all that follows from it is on the screen.
//
//   window_benchmark MODEL SAMPLES RECIPE [--no-refine | --tune]

#include <QApplication>
#include <QElapsedTimer>
#include <QLineEdit>
#include <QWheelEvent>

#include "app/gui/main_window.h"
#include "core/recipe/recipe_json.h"
#include "core/support/output_file.h"
#include "tests/support/files.h"
#include "widgets/graph/graph_panel.h"
#include "widgets/graph/picture.h"
#include "widgets/lists/outline_panel.h"

namespace ql::test {
namespace {

constexpr int kFramesPerLevel = 30;
constexpr int kTimedEdits = 9;

void report(std::string_view job, double milliseconds) {
  fmt::print("{}\t{}\n", job, milliseconds);
}

double milliseconds_of(const std::function<void()>& work) {
  QElapsedTimer timer;
  timer.start();
  work();
  return static_cast<double>(timer.nsecsElapsed()) / 1e6;
}

double quantile(std::vector<double> times, double share) {
  std::ranges::sort(times);
  return times[static_cast<size_t>(share * static_cast<double>(times.size() - 1))];
}

/// Returns once `done`, and the window has been painted.
void run_until(const std::function<bool()>& done) {
  while (!done()) QApplication::processEvents(QEventLoop::WaitForMoreEvents);
  QApplication::processEvents();
  QApplication::sendPostedEvents(nullptr, QEvent::DeferredDelete);
}

/// A turn of the wheel, until its picture is on the screen.
double frame(ui::GraphView& view, int angle, Qt::KeyboardModifiers keys) {
  return milliseconds_of([&] {
    const QPointF centre = view.rect().center();
    QWheelEvent wheel(centre, centre, {}, {0, angle}, {}, keys, Qt::NoScrollPhase, false);
    QApplication::sendEvent(&view, &wheel);
    QApplication::processEvents();
  });
}

void time_frames(ui::GraphView& view) {
  view.fit();
  std::vector<double> times;
  for (double zoom = 0; zoom < view.camera().zoom;) {
    zoom = view.camera().zoom;
    for (int i = 0; i < kFramesPerLevel; ++i)
      times.push_back(frame(view, i < kFramesPerLevel / 2 ? -20 : 20, {}));
    for (int i = 0; i < 4; ++i) times.push_back(frame(view, 45, Qt::ControlModifier));
  }
  report("A frame at any zoom, median", quantile(times, 0.5));
  report("A frame at any zoom, 95th percentile", quantile(times, 0.95));
}

class Tour {
 public:
  Tour(std::filesystem::path model, std::filesystem::path samples, std::string recipe)
      : model_(std::move(model)), samples_(std::move(samples)), recipe_(std::move(recipe)) {
    window_.resize(1920, 1080);
    window_.show();
    settle();
    QObject::connect(&document_, &ui::Document::failed,
                     [](const QString& cause) { qFatal("%s", qPrintable(cause)); });
  }

  void run(bool refines, bool tunes) {
    open();
    Settings settings = *snapshot().settings;
    settings.refine = refines;
    document_.set_settings(settings, "Refine or not");
    settle();
    time_frames(view_);
    look_around();
    time("Add samples and calibrate", [&] { document_.set_data({{samples_}}, "Add data"); });
    const Subgraph& graph = snapshot().model().subgraphs.front();
    time("An activation's histogram and ranges", [&] {
      document_.select(
          ui::Selection::of(TensorRef{SubgraphId(0), graph.ops.front().outputs.front()}));
    });
    edit();
    quantize();
    write_files();
    if (tunes) tune();
    time("Run a pass", [&] { document_.apply_pass({"prune"}); });
  }

 private:
  const ui::Snapshot& snapshot() const { return document_.snapshot(); }

  /// A finished job may start another from the event loop.
  void settle() {
    const auto idle = [this] {
      return std::ranges::none_of(window_.findChildren<ui::Job*>(), &ui::Job::running);
    };
    do {
      run_until(idle);
    } while (!idle());
  }

  void time(std::string_view job, const std::function<void()>& request) {
    report(job, milliseconds_of([&] {
             request();
             settle();
           }));
  }

  void open() {
    time("Open, with plan and outline", [&] {
      report("Open, to the first picture", milliseconds_of([&] {
               document_.open({model_, recipe_});
               run_until([&] { return view_.scene().diagram != nullptr; });
             }));
    });
  }

  void look_around() {
    time("Fold all scopes", [&] { window_.graph().fold_all(); });
    time("Unfold all scopes", [&] { window_.graph().unfold_all(); });
    auto* query = window_.findChild<ui::OutlinePanel*>()->findChild<QLineEdit*>();
    time("Find by name", [&] { query->setText("e"); });
    query->clear();
    const Model& model = snapshot().model();
    const auto& tensors = model.subgraphs.front().tensors;
    const auto largest = std::ranges::max_element(
        tensors, {}, [&](const Tensor& tensor) { return model.buffers[tensor.buffer].size(); });
    time("The largest weight's histogram", [&] {
      document_.select(
          ui::Selection::of(TensorRef{SubgraphId(0), TensorId(largest - tensors.begin())}));
    });
  }

  /// Leaves one op float at a time, and then loads the recipe as it was.
  void edit() {
    const auto recipe = folder_.path() / "recipe.json";
    write_file(recipe, format_recipe(snapshot().settings->recipe));
    const int64_t ops = std::ssize(snapshot().model().subgraphs.front().ops);
    view_.zoom_by(0.85 / view_.camera().zoom);
    std::vector<double> times;
    for (int i = 0; i < kTimedEdits; ++i) {
      const OpRef op{SubgraphId(0), OpId(ops * i / kTimedEdits)};
      document_.select(ui::Selection::of(op));
      window_.graph().reveal_selection();
      settle();
      const auto before = snapshot().assessment;
      const double taken = milliseconds_of([&] {
        document_.edit(SetScheme{{op}, {}});
        run_until([&] { return std::ranges::none_of(document_.jobs(), &ui::Job::running); });
      });
      if (snapshot().assessment != before) times.push_back(taken);
    }
    report("An edit, median", quantile(times, 0.5));
    settle();
    time("Load a recipe", [&] { document_.load_recipe(recipe); });
  }

  void quantize() {
    report("Quantize", milliseconds_of([&] {
             document_.quantize();
             run_until([&] { return snapshot().fresh_outcome() != nullptr; });
           }));
    time("Compare", [] {});
    if (!snapshot().comparison) qFatal("there is no comparison");
  }

  void tune() {
    const auto bytes = static_cast<int64_t>(snapshot().outcome->bytes);
    time("Measure each op's sensitivity", [&] { document_.measure_sensitivity(); });
    time("Tune for a tenth less", [&] { document_.tune({.most_bytes = bytes - bytes / 10}); });
    if (!snapshot().sensitivity || !snapshot().tuning) qFatal("there is no result of tuning");
  }

  void write_files() {
    const std::filesystem::path& folder = folder_.path();
    time("Export with recipe and report", [&] {
      document_.export_files({folder / "out.tflite", true, true});
    });
    time("Save the project", [&] { document_.save(folder / "project.qloupe"); });
    for (const auto& [job, name] : {std::pair("Save the graph as PNG", "graph.png"),
                                    std::pair("Save the graph as SVG", "graph.svg")}) {
      time(job, [&, path = folder / name] {
        document_.write_aside(path,
                              [path, scene = view_.scene()] { ui::write_picture(scene, path); });
      });
    }
  }

  std::filesystem::path model_;
  std::filesystem::path samples_;
  std::string recipe_;
  ScratchFolder folder_;
  ui::MainWindow window_;
  ui::Document& document_ = window_.document();
  ui::GraphView& view_ = window_.graph().view();
};

}  // namespace
}  // namespace ql::test

int main(int argc, char** argv) {
  const std::string_view option = argc == 5 ? argv[4] : "";
  if (argc != 4 && option != "--no-refine" && option != "--tune") {
    fmt::print(stderr, "usage: window_benchmark MODEL SAMPLES RECIPE [--no-refine | --tune]\n");
    return 2;
  }
  const ql::test::ScratchFolder home;
  for (const char* name : {"XDG_CONFIG_HOME", "XDG_DATA_HOME"}) qputenv(name, home.path().c_str());
  const QApplication application(argc, argv);
  ql::ui::apply_appearance(ql::ui::Appearance::kLight);
  ql::test::Tour(argv[1], argv[2], argv[3]).run(option != "--no-refine", option == "--tune");
}
