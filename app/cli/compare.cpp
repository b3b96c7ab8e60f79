#include <algorithm>

#include "app/cli/command.h"
#include "app/cli/json_output.h"
#include "app/cli/role_option.h"
#include "app/cli/sample_arguments.h"
#include "core/analysis/comparison_report.h"
#include "core/format/tflite.h"
#include "core/support/text.h"

namespace ql::cli {
namespace {

/// A bar for each period, with a character for each dB.
void plot_over_time(const OutputComparison& output) {
  constexpr int64_t kPeriods = 10;
  constexpr double kLongestBar = 60;
  fmt::print("\nSNR of {} against time\n", printable(output.name));
  for (const auto& [first, last, deviation] : output.periods(kPeriods)) {
    const double snr_db = deviation.snr_db();
    fmt::print(
        "  {:>13} {:6.1f} {}\n", fmt::format("{}-{}", first, last - 1), snr_db,
        std::string(static_cast<size_t>(snr_db > 0 ? std::min(snr_db, kLongestBar) : 0), '#'));
  }
}

void print_output_details(const OutputComparison& output, const Samples& samples) {
  if (output.dominant_sample >= 0) {
    fmt::print("\n{} makes up {:.0f}% of the pooled figure of {}; go by the median.\n",
               printable(samples.name(output.dominant_sample)), 100 * output.dominant_share,
               printable(output.name));
  }
  if (output.detections) {
    const auto [values, hit] = *output.detections;
    fmt::print("\nDetections in {}: {} in float, {} missed, {} extra\n", printable(output.name),
               values.expected, values.missed, values.extra);
    fmt::print("Samples with any: {} in float, {} missed, {} extra\n", hit.expected, hit.missed,
               hit.extra);
  }
  if (output.steps.size() > 1) plot_over_time(output);
}

void print_compared_outputs(const Comparison& comparison, const Samples& samples) {
  fmt::print("{}\n", count_of(comparison.samples, "sample"));
  if (comparison.top1 && comparison.reference_top1) {
    fmt::print("Top-1: {:.2f}% (float: {:.2f}%)\n", 100 * *comparison.top1,
               100 * *comparison.reference_top1);
  }
  if (comparison.agreement) fmt::print("Same top class: {:.2f}%\n", 100 * *comparison.agreement);
  fmt::print("\n  {:>8} {:>8} {:>9} {:>10} {:>10}  Output\n", "SNR dB", "median", "cosine", "MSE",
             "largest");
  for (const OutputComparison& output : comparison.outputs) {
    const Deviation& deviation = output.deviation;
    fmt::print("  {:8.1f} {:8.1f} {:9.6f} {:10.3g} {:10.3g}  {}", deviation.snr_db(),
               output.median_snr_db(), deviation.cosine(), deviation.mse(),
               deviation.largest_error(), printable(output.name));
    if (output.role != RoleKind::kRaw)
      fmt::print(" as {}", kRoleNames.at(static_cast<size_t>(output.role)));
    if (deviation.mse() > 0) {
      fmt::print("; worst is {} at {:.1f} dB", printable(samples.name(output.worst_sample)),
                 std::ranges::min(output.sample_snr_db));
    }
    fmt::print("\n");
  }
  for (const OutputComparison& output : comparison.outputs) {
    if (output.counts) print_output_details(output, samples);
  }
}

void print_noisiest_ops(std::vector<OpComparison> ops, const Model& quantized) {
  constexpr size_t kShown = 10;
  std::erase_if(ops, [](const OpComparison& op) { return op.own.mse() == 0; });
  if (ops.empty()) return;
  std::ranges::stable_sort(ops, {}, [](const OpComparison& op) { return op.own.snr_db(); });
  fmt::print("\n  {:>8} {:>8}  Ops with the most error of their own\n", "own dB", "total dB");
  for (const OpComparison& op : std::span(ops).first(std::min(ops.size(), kShown))) {
    const Subgraph& subgraph = quantized.subgraphs[op.op.subgraph];
    const TensorId result = subgraph.ops[op.op.op].outputs.front();
    fmt::print("  {:8.1f} {:8.1f}  {} {}\n", op.own.snr_db(), op.total.snr_db(),
               printable(op_label(subgraph, op.op.op)),
               result.valid() ? printable(tensor_label(subgraph, result)) : "");
  }
}

}  // namespace

void add_compare(CLI::App& program) {
  struct Arguments {
    std::filesystem::path reference;
    std::filesystem::path quantized;
    SampleArguments samples;
    RoleOption roles;
    bool outputs_only = false;
    bool json = false;
    bool csv = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  Command command(program, "compare", "Measure a quantized model against its float original");
  command.option("FLOAT", arguments->reference, "The original .tflite file", Command::kRequired);
  command.option("QUANTIZED", arguments->quantized, "A .tflite file made from it by any tool",
                 Command::kRequired);
  arguments->samples.add_to(command, Command::kRequired);
  arguments->roles.add_to(command);
  command.flag("--outputs-only", arguments->outputs_only,
               "Leave out tensors and ops; it is faster");
  command.flag("--json", arguments->json, "Print every output, tensor and op as JSON");
  command.flag("--csv", arguments->csv, "Print every output, tensor and op as CSV");
  command.threads_option();
  command.run([arguments](Progress& progress) {
    if (arguments->json && arguments->csv) throw UsageError("choose one of --json and --csv");
    const Model reference = read_tflite(arguments->reference);
    const Model quantized = read_tflite(arguments->quantized);
    const Samples samples = arguments->samples.load(reference);
    const Comparison comparison =
        compare(reference, quantized, samples, progress,
                arguments->outputs_only ? CompareScope::kOutputs : CompareScope::kEverything,
                arguments->roles.parsed());
    if (arguments->json) {
      print_json(comparison_json(comparison, quantized, samples));
    } else if (arguments->csv) {
      fmt::print("{}", comparison_csv(comparison, quantized));
    } else {
      print_compared_outputs(comparison, samples);
      print_noisiest_ops(comparison.ops, quantized);
    }
  });
}

}  // namespace ql::cli
