#include "core/pipeline/optimize.h"

#include <charconv>

#include "app/cli/export_arguments.h"
#include "app/cli/settings_options.h"
#include "core/format/tflite.h"
#include "core/support/input_file.h"
#include "core/support/output_file.h"
#include "core/support/text.h"

namespace ql::cli {
namespace {

std::string pass_names() {
  std::vector<std::string_view> names;
  for (const PassTraits& pass : all_passes()) names.push_back(pass.name);
  return fmt::to_string(fmt::join(names, ", "));
}

std::vector<const PassTraits*> chosen_passes(const std::vector<std::string>& names) {
  std::vector<const PassTraits*> passes;
  for (const std::string& name : names) {
    if (passes.emplace_back(find_pass(name)) == nullptr)
      throw UsageError(fmt::format("there is no pass '{}'; choose from {}", name, pass_names()));
  }
  for (const PassTraits& pass : all_passes()) {
    if (names.empty() && pass.by_default) passes.push_back(&pass);
  }
  return passes;
}

std::set<OpRef> chosen_ops(const std::vector<std::string>& texts) {
  std::set<OpRef> ops;
  for (const std::string& text : texts) {
    const auto number = [&](std::string_view digits) {
      int32_t value = 0;
      const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
      if (error != std::errc() || end != digits.end())
        throw UsageError(fmt::format("--op takes INDEX or SUBGRAPH:INDEX, not '{}'", text));
      return value;
    };
    const size_t colon = text.find(':');
    ops.insert({SubgraphId(colon == std::string::npos ? 0 : number(text.substr(0, colon))),
                OpId(number(text.substr(colon + 1)))});
  }
  return ops;
}

/// Changes come first. Without `everything`, only the first few of each kind are listed.
std::string report_of(const PassTraits& pass, std::vector<PassNote> notes, bool everything) {
  constexpr int64_t kMostNotes = 5;
  const auto end =
      std::stable_partition(notes.begin(), notes.end(), std::mem_fn(&PassNote::changed));
  const std::span<const PassNote> changes(notes.begin(), end);
  const std::span<const PassNote> left(end, notes.end());
  std::string text = fmt::format("{}: {}, {} left alone\n", pass.name,
                                 count_of(std::ssize(changes), "change"), left.size());
  for (const std::span<const PassNote> kind : {changes, left}) {
    const int64_t shown = everything ? std::ssize(kind) : std::min(std::ssize(kind), kMostNotes);
    for (const PassNote& note : kind.first(shown)) {
      const int subgraph = note.op.subgraph.value;
      text += fmt::format("  {}{}\n", subgraph > 0 ? fmt::format("In subgraph {}: ", subgraph) : "",
                          printable(note.text));
    }
    if (shown < std::ssize(kind))
      text += fmt::format("  ... and {} more; --all lists them.\n", std::ssize(kind) - shown);
  }
  return text;
}

}  // namespace

void add_optimize(CLI::App& program) {
  struct Arguments {
    std::filesystem::path model;
    std::vector<std::string> passes;
    IoOption io;
    std::vector<std::string> ops;
    std::filesystem::path output;
    bool everything = false;
    ExportOptions exporting;
  };
  const auto arguments = std::make_shared<Arguments>();
  Command command(program, "optimize", "Rewrite a model's graph and say what changed");
  command.option("MODEL", arguments->model, "A .tflite file", Command::kRequired);
  command.option("--pass", arguments->passes,
                 "A pass to run, in the order given: " + pass_names() +
                     " (default: those that change no result and widen no weights)");
  arguments->io.add_to(command, "The type that uint8-to-int8 gives uint8 inputs and outputs");
  command.option("--op", arguments->ops,
                 "INDEX or SUBGRAPH:INDEX: an op for dequantize to make float (default: all)");
  command.flag("--all", arguments->everything, "List every change and every near match");
  command.option("-o,--output", arguments->output, "The .tflite file to write", Command::kRequired);
  add_export_options(command, arguments->exporting);
  command.run([arguments](Progress& progress) {
    const std::vector<const PassTraits*> passes = chosen_passes(arguments->passes);
    const PassOptions options = {arguments->io.type(), chosen_ops(arguments->ops)};
    if (!options.ops.empty() && passes.front() != find_pass("dequantize"))
      throw UsageError("--op needs dequantize as the first pass");
    refuse_to_overwrite(arguments->output, {&arguments->model, 1});
    if (is_bundle(arguments->model))
      throw FileError(arguments->model, "is a bundle; name one of its models as BUNDLE#MODEL_TYPE");
    Model model = read_tflite(arguments->model);
    std::string report;
    for (const PassTraits* pass : passes) {
      Rewritten result = about_file(arguments->model, [&] { return pass->run(model, options); });
      model = std::move(result.model);
      report += report_of(*pass, std::move(result.notes), arguments->everything);
    }
    const uint64_t bytes = write_export(model, arguments->output, arguments->exporting,
                                        {&arguments->model, 1}, progress);
    fmt::print("{}{}: {} -> {}\n", report, printable(arguments->output.string()),
               format_bytes(model.file->size()), format_bytes(bytes));
  });
}

}  // namespace ql::cli
