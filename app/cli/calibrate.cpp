#include "core/calibration/calibrate.h"

#include <algorithm>

#include "app/cli/command.h"
#include "app/cli/json_output.h"
#include "app/cli/sample_arguments.h"
#include "core/calibration/range_choice.h"
#include "core/calibration/statistics_file.h"
#include "core/format/tflite.h"
#include "core/support/output_file.h"
#include "core/support/text.h"

namespace ql::cli {
namespace {

struct CalibrateArguments {
  std::filesystem::path model;
  SampleArguments samples;
  std::vector<std::filesystem::path> saved;
  std::filesystem::path output;
  bool json = false;
  double percentile = RangeChoice().percentile;
};

Json statistics_json(const Model& model, const Statistics& statistics, double percentile) {
  const Statistics::Contents& contents = statistics.contents();
  Json report = {{"samples", statistics.sample_count()},
                 {"moving_averages", contents.moving_averages},
                 {"tensors", Json::array()},
                 {"not_run", Json::array()}};
  for (const auto& [ref, tensor] : contents.tensors) {
    Json item = {{"subgraph", ref.subgraph.value},
                 {"index", ref.tensor.value},
                 {"name", model.tensor(ref).name},
                 {"min", tensor.min},
                 {"max", tensor.max},
                 {"min_sample", statistics.sample_name(tensor.min_sample)},
                 {"max_sample", statistics.sample_name(tensor.max_sample)},
                 {"values", tensor.histogram.total()},
                 {"infinities", tensor.negative_infinities + tensor.positive_infinities}};
    for (size_t method = 0; method < kRangeMethodNames.size(); ++method) {
      const Range range = choose_range(tensor, {static_cast<RangeMethod>(method), percentile});
      item["ranges"][std::string(kRangeMethodNames[method])] = {range.min, range.max};
    }
    report["tensors"].push_back(std::move(item));
  }
  for (const auto& [ref, message] : contents.obstacles) {
    report["not_run"].push_back(
        {{"subgraph", ref.subgraph.value}, {"index", ref.op.value}, {"message", message}});
  }
  return report;
}

void warn_of_gaps(const Model& model, const Statistics& statistics) {
  const Statistics::Contents& contents = statistics.contents();
  for (const auto& [op, message] : contents.obstacles) {
    const auto blocked = std::ranges::count_if(
        contents.blocked, [op = op](const auto& each) { return each.second == op; });
    fmt::print(stderr, "warning: {}; so there are no statistics for {}\n", printable(message),
               count_of(blocked, "tensor"));
  }
  for (const Signature& signature : model.signatures) {
    const auto next = contents.tensors.lower_bound({signature.subgraph, TensorId(0)});
    if (next == contents.tensors.end() || next->first.subgraph != signature.subgraph) {
      fmt::print(stderr, "warning: there are no statistics for the signature '{}'\n",
                 printable(signature.key));
    }
  }
}

void run_calibration(const CalibrateArguments& arguments, Progress& progress) {
  if (arguments.samples.data.empty() && arguments.saved.empty())
    throw UsageError("give --data or --stats");
  if (arguments.output.empty() && !arguments.json) throw UsageError("give -o or --json");
  if (!(arguments.percentile > 50 && arguments.percentile <= 100)) {
    throw UsageError("--percentile must be above 50 and at most 100");
  }
  std::vector<std::filesystem::path> inputs = arguments.samples.with(arguments.saved);
  inputs.push_back(arguments.model);
  if (!arguments.output.empty()) refuse_to_overwrite(arguments.output, inputs);

  const Model model = read_tflite(arguments.model);
  const Statistics saved = load_statistics(model, arguments.saved);
  const Statistics statistics =
      merge(saved, calibrate(model, arguments.samples.load(model), progress));
  if (!arguments.output.empty()) save_statistics(model, statistics, arguments.output);
  warn_of_gaps(model, statistics);
  if (arguments.json) return print_json(statistics_json(model, statistics, arguments.percentile));
  fmt::print("{}: {} from {}\n", printable(arguments.output.string()),
             count_of(std::ssize(statistics.contents().tensors), "tensor"),
             statistics.contents().moving_averages ? "AEQ's moving averages"
                                                   : count_of(statistics.sample_count(), "sample"));
}

}  // namespace

void add_calibrate(CLI::App& program) {
  const auto arguments = std::make_shared<CalibrateArguments>();
  Command command(program, "calibrate", "Record each tensor's range and histogram on samples");
  command.option("MODEL", arguments->model, "A .tflite file", Command::kRequired);
  arguments->samples.add_to(command, Command::kOptional);
  command.option("--stats", arguments->saved,
                 "Saved statistics to merge in, or AEQ's calibration results");
  command.option("-o,--output", arguments->output, "The statistics file to write");
  command.flag("--json", arguments->json,
               "Print each tensor's extremes, and its int8 range by each method");
  command.option("--percentile", arguments->percentile, "For --json (default: 99.99)");
  command.threads_option();
  command.run([arguments](Progress& progress) { run_calibration(*arguments, progress); });
}

}  // namespace ql::cli
