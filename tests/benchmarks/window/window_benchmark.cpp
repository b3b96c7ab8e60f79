// Times the real window on one model: opening it, panning and zooming, and editing an op.
//
//   window_benchmark MODEL
//   window_benchmark MODEL OPS WIDTH     only writes a residual graph with WIDTH x WIDTH weights

#include <sys/resource.h>

#include <QApplication>
#include <QElapsedTimer>
#include <QWheelEvent>

#include "app/gui/main_window.h"
#include "core/format/tflite.h"
#include "tests/support/files.h"
#include "tests/support/graph_builder.h"
#include "widgets/graph/graph_panel.h"

namespace ql::test {
namespace {

constexpr int kFramesPerLevel = 30;
constexpr int kTimedEdits = 20;

void write_residual_graph(const char* path, int ops, int width) {
  GraphBuilder g;
  const Shape shape = {1, width};
  const Buffer ones(sizeof(float) * width * width, [](uint64_t, std::span<std::byte> out) {
    std::ranges::fill(out, std::byte{0x3c});
  });
  TensorId x = g.input("x", shape);
  for (int block = 0; block < ops / 4; ++block) {
    const std::string scope = fmt::format("stage_{}/block_{}/", block / 50, block);
    const TensorId weights = g.constant(scope + "weights", {width, width}, DataType::FLOAT32, ones);
    const TensorId dense = g.op(OpCode::FULLY_CONNECTED, {x, weights}, scope + "dense", shape);
    const TensorId gate = g.op(OpCode::LOGISTIC, {dense}, scope + "gate", shape);
    x = g.op(OpCode::ADD, {x, g.op(OpCode::MUL, {dense, gate}, scope + "gated", shape)},
             scope + "sum", shape);
  }
  Progress progress;
  write_tflite(g.finish({x}), path, progress);
}

double milliseconds_of(const std::function<void()>& work) {
  QElapsedTimer timer;
  timer.start();
  work();
  return static_cast<double>(timer.nsecsElapsed()) / 1e6;
}

/// Of all threads. On a busy machine it bounds what an idle one would take.
double processor_milliseconds() { return 1e3 * static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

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
  std::vector<double> all;
  double worst = 0;
  double worst_zoom = 0;
  for (double zoom = 0; zoom < view.camera().zoom;) {
    zoom = view.camera().zoom;
    std::vector<double> level;
    level.reserve(kFramesPerLevel + 4);
    for (int i = 0; i < kFramesPerLevel; ++i)
      level.push_back(frame(view, i < kFramesPerLevel / 2 ? -20 : 20, {}));
    for (int i = 0; i < 4; ++i) level.push_back(frame(view, 45, Qt::ControlModifier));
    all.insert(all.end(), level.begin(), level.end());
    if (quantile(level, 0.95) < worst) continue;
    worst = quantile(level, 0.95);
    worst_zoom = zoom;
  }
  fmt::print(
      "frames         median {:.1f} ms, 95% under {:.1f} ms, of {}; at the worst zoom, {:.2g}, 95% "
      "under {:.1f} ms\n",
      quantile(all, 0.5), quantile(all, 0.95), all.size(), worst_zoom, worst);
}

void time_edits(ui::MainWindow& window) {
  ui::Document& document = window.document();
  const int64_t ops = std::ssize(document.snapshot().model().subgraphs.front().ops);
  window.graph().view().zoom_by(0.85 / window.graph().view().camera().zoom);
  std::vector<double> times;
  std::vector<double> work;
  for (int i = 0; i < (ops > 50'000 ? 2 : kTimedEdits); ++i) {
    const OpRef op{SubgraphId(0), OpId(ops * i / kTimedEdits)};
    document.select(ui::Selection::of(op));
    window.graph().reveal_selection();
    run_until([] { return true; });
    const auto before = document.snapshot().assessment;
    const double start = processor_milliseconds();
    times.push_back(milliseconds_of([&] {
      document.edit(SetScheme{{op}, {}});
      run_until([&] { return document.snapshot().assessment != before; });
    }));
    work.push_back(processor_milliseconds() - start);
  }
  fmt::print(
      "edit on show   median {:.0f} ms, longest {:.0f} ms; median processor time {:.0f} ms\n",
      quantile(times, 0.5), quantile(times, 1), quantile(work, 0.5));
}

void time_window(const char* path) {
  ui::apply_appearance(ui::Appearance::kLight);
  ui::MainWindow window;
  window.resize(1920, 1080);
  window.show();
  run_until([] { return true; });
  QObject::connect(&window.document(), &ui::Document::failed,
                   [](const QString& cause) { qFatal("%s", qPrintable(cause)); });
  ui::GraphView& view = window.graph().view();
  const double start = processor_milliseconds();
  const double picture = milliseconds_of([&] {
    window.document().open({path});
    run_until([&] { return view.scene().diagram != nullptr; });
  });
  const double work = processor_milliseconds() - start;
  const double plan = milliseconds_of(
      [&] { run_until([&] { return window.document().snapshot().assessment != nullptr; }); });
  fmt::print(
      "first picture  {:.0f} ms for {} ops, processor time {:.0f} ms; with the plan on it {:.0f} "
      "ms\n",
      picture, view.scene().diagram->node_of.size(), work, picture + plan);
  time_frames(view);
  time_edits(window);
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print("peak memory    {} MiB\n", usage.ru_maxrss / 1024);
}

}  // namespace
}  // namespace ql::test

int main(int argc, char** argv) {
  if (argc == 4) {
    ql::test::write_residual_graph(argv[1], std::stoi(argv[2]), std::stoi(argv[3]));
    return 0;
  }
  if (argc != 2) {
    fmt::print(stderr, "usage: window_benchmark MODEL [OPS WIDTH]\n");
    return 2;
  }
  const ql::test::ScratchFolder home;
  for (const char* name : {"XDG_CONFIG_HOME", "XDG_DATA_HOME"}) qputenv(name, home.path().c_str());
  const QApplication application(argc, argv);
  ql::test::time_window(argv[1]);
}
