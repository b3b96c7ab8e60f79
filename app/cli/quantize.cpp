#include "app/cli/settings_options.h"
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

}  // namespace

void add_quantize(CLI::App& program) {
  struct Arguments {
    SettingsOptions settings;
    std::filesystem::path output;
  };
  const auto arguments = std::make_shared<Arguments>();
  Command command(program, "quantize", "Quantize a model and write it");
  arguments->settings.add_to(command);
  command.option("-o,--output", arguments->output, "The .tflite file to write", Command::kRequired);
  command.run([arguments](Progress& progress) {
    refuse_to_overwrite(arguments->output, arguments->settings.input_files());
    const QuantizeRequest request = arguments->settings.load();
    const Quantized result = quantize(request, progress);
    const uint64_t bytes = export_model(*request.model, result, arguments->output, {}, progress);
    print_warnings(request.model->model(), result.plan);
    print_findings(result.findings);
    print_outcome(request.model->model(), result.plan, arguments->output, bytes);
  });
}

}  // namespace ql::cli
