#include "app/cli/export_arguments.h"
#include "app/cli/settings_options.h"
#include "core/format/tflite.h"
#include "core/support/input_file.h"
#include "core/support/output_file.h"
#include "core/support/text.h"

namespace ql::cli {
namespace {

constexpr int kMostListed = 5;

/// Lists the ops that did not get what their rule asked, which the user has no other cause to
/// expect.
void print_surprises(const Model& model, const Plan& plan) {
  int found = 0;
  for (const SubgraphPlan& subgraph : plan.subgraphs) {
    for (const OpPlan& op : subgraph.ops) {
      const bool surprising = op.repaired || op.reason.cause == Cause::kNoStatistics ||
                              op.reason.cause == Cause::kGuard;
      if (surprising && ++found <= kMostListed)
        fmt::print("  {}\n", printable(op.reason.text(model)));
    }
  }
  if (found > kMostListed)
    fmt::print("  ... and {} more; `explain` lists them all.\n", found - kMostListed);
}

void print_findings(const std::vector<Finding>& findings) {
  for (int i = 0; i < std::min<int64_t>(std::ssize(findings), kMostListed); ++i) {
    fmt::print(stderr, "warning: {}\n", printable(findings[i].text));
  }
  if (std::ssize(findings) > kMostListed) {
    fmt::print(stderr, "warning: ... and {} more; `check` lists them all.\n",
               findings.size() - kMostListed);
  }
}

void print_outcome(const Model& opened, const Plan& plan, const std::filesystem::path& output,
                   uint64_t bytes) {
  const PlanSummary summary = summarise(plan);
  fmt::print("{}: {} -> {}\n", printable(output.string()), format_bytes(opened.file->size()),
             format_bytes(bytes));
  fmt::print("  ops: {} integer, {} with quantized weights, {} float; {}, {}\n", summary.static_ops,
             summary.weight_ops, summary.float_ops, count_of(summary.requantizes, "requantize"),
             count_of(summary.copies, "copy", "copies"));
  print_surprises(opened, plan);
}

void print_result(const Model& opened, const Quantized& result, const std::filesystem::path& output,
                  uint64_t bytes) {
  print_warnings(opened, result.plan);
  print_findings(result.findings);
  print_outcome(opened, result.plan, output, bytes);
}

void quantize_bundle(const Bundle& bundle, const SettingsOptions& settings,
                     const std::filesystem::path& output, Progress& progress) {
  std::vector<std::filesystem::path> inputs;
  std::map<size_t, QuantizedSection> sections;
  for (const auto& [section, request] : settings.load(bundle, inputs))
    sections[section] = {request.model, quantize(request, progress)};
  const uint64_t bytes = export_bundle(bundle, sections, output, inputs, progress);
  fmt::print("{}: {} -> {}\n", printable(output.string()), format_bytes(bundle.file->size()),
             format_bytes(bytes));
  for (const size_t section : bundle.models()) {
    if (!sections.contains(section)) {
      fmt::print("{}: copied, as the recipe has nothing for it\n",
                 printable(bundle.name_of(section)));
      continue;
    }
    const auto& [opened, result] = sections.at(section);
    print_result(opened->model(), result, bundle.name_of(section), tflite_size(result.model));
  }
}

}  // namespace

void add_quantize(CLI::App& program) {
  struct Arguments {
    SettingsOptions settings;
    std::filesystem::path output;
    ExportOptions exporting;
  };
  const auto arguments = std::make_shared<Arguments>();
  Command command(program, "quantize", "Quantize a model and write it");
  arguments->settings.add_to(command);
  command.option("-o,--output", arguments->output, "The .tflite file or the bundle to write",
                 Command::kRequired);
  add_export_options(command, arguments->exporting);
  command.run([arguments](Progress& progress) {
    refuse_to_overwrite(arguments->output, arguments->settings.input_files());
    if (const std::optional<Bundle> bundle = arguments->settings.bundle()) {
      if (arguments->exporting != ExportOptions())
        throw UsageError("--strip-names and --c-array are for one model, not for a bundle");
      return quantize_bundle(*bundle, arguments->settings, arguments->output, progress);
    }
    const QuantizeRequest request = arguments->settings.load();
    const Quantized result = quantize(request, progress);
    const uint64_t bytes =
        export_model(*request.model, result, arguments->output, arguments->settings.input_files(),
                     progress, arguments->exporting);
    print_result(request.model->model(), result, arguments->output, bytes);
    exit_done();
  });
}

}  // namespace ql::cli
