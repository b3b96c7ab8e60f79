#include <QApplication>
#include <QCommandLineParser>
#include <QSettings>
#include <cstdio>

#include "app/gui/example.h"
#include "app/gui/main_window.h"
#include "core/pipeline/project_model.h"
#include "core/support/output_file.h"
#include "core/support/text.h"
#include "widgets/common/wording.h"
#include "widgets/graph/overlay.h"
#include "widgets/graph/picture.h"

namespace ql::ui {
namespace {

constexpr int kRefusedStatus = 1;
constexpr int kUsageStatus = 2;

int complain(const std::string& cause, int status) {
  fmt::print(stderr, "quantloupe: {}\n", printable(cause));
  return status;
}

/// The main graph, with the plan over it if a recipe, a project or data asks for one.
void export_graph(const OpenRequest& request, const std::filesystem::path& picture) {
  const Project project = project_for(request);
  refuse_to_overwrite(picture, project.inputs());
  Progress progress;
  Snapshot snapshot{open_project_model(project)};
  if (is_project_path(request.path) || !request.recipe.empty() || !request.data.empty()) {
    QuantizeRequest wanted{snapshot.prepared, project.settings};
    if (!project.data.empty()) wanted.samples = load_data(snapshot.model(), project.data);
    snapshot.assessment = std::make_shared<const Assessment>(
        *snapshot.prepared, project.settings, decide(wanted, progress).plan, nullptr);
  }
  Scene scene{std::make_shared<const layout::Diagram>(
      layout::DiagramRequest{model_at(snapshot, Stage::kPlan)}, progress)};
  scene.overlay = make_overlay(snapshot, *scene.diagram, Stage::kPlan, ColourBy::kKind);
  scene.colour_nodes();
  write_picture(scene, picture);
}

int run(int argc, char** argv) {
  QCommandLineParser parser;
  parser.setApplicationDescription("Shows a LiteRT (.tflite) model, and quantizes it op by op.");
  parser.addPositionalArgument("MODEL|PROJECT", "A .tflite, .litertlm or .qloupe file",
                               "[MODEL|PROJECT]");
  parser.addOptions({{"recipe", "A preset, such as static_wi8_ai8, or a JSON file", "R"},
                     {"data", "Calibration samples; may be repeated", "D"},
                     {"example", "Open the example with its data"},
                     {"export-graph", "Write the graph as .png or .svg, and exit", "FILE"}});
  parser.addHelpOption();
  parser.addVersionOption();

  // Only the window needs a display.
  const bool windowless = std::any_of(argv + 1, argv + argc, [](std::string_view word) {
    return word.starts_with("--export-graph") || word.starts_with("--help") || word == "-h" ||
           word == "--version" || word == "-v";
  });
  const bool display =
      std::ranges::any_of(std::array{"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"},
                          [](const char* name) { return !qEnvironmentVariableIsEmpty(name); });
  if (windowless || !display) qputenv("QT_QPA_PLATFORM", "offscreen");
  const QApplication application(argc, argv);
  QApplication::setOrganizationName("quantloupe");
  QApplication::setApplicationName("quantloupe");
  QApplication::setApplicationVersion(QUANTLOUPE_VERSION);
  if (!parser.parse(QApplication::arguments()))
    return complain(parser.errorText().toStdString(), kUsageStatus);
  parser.process(application);

  const QStringList files = parser.positionalArguments();
  const qsizetype documents = files.size() + (parser.isSet("example") ? 1 : 0);
  if (documents > 1) return complain("give one model or project", kUsageStatus);
  if (documents == 0 &&
      (parser.isSet("recipe") || parser.isSet("data") || parser.isSet("export-graph"))) {
    return complain("those options need a model or a project", kUsageStatus);
  }
  OpenRequest request =
      parser.isSet("example") ? example_request() : OpenRequest{to_path(files.value(0))};
  request.recipe = to_path(parser.value("recipe"));
  for (const QString& path : parser.values("data")) request.data.push_back(to_path(path));
  if (parser.isSet("export-graph")) {
    export_graph(request, to_path(parser.value("export-graph")));
    return 0;
  }
  if (!display) return complain("there is no display; quantloupe-cli needs none", kRefusedStatus);

  apply_appearance(
      static_cast<Appearance>(std::clamp(QSettings().value("appearance").toInt(), 0, 2)));
  MainWindow window;
  if (documents > 0) window.document().open(request);
  window.show();
  return QApplication::exec();
}

}  // namespace
}  // namespace ql::ui

int main(int argc, char** argv) {
  try {
    return ql::ui::run(argc, argv);
  } catch (const std::exception& error) {
    return ql::ui::complain(error.what(), ql::ui::kRefusedStatus);
  }
}
