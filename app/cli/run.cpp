#include "app/cli/command.h"
#include "app/cli/sample_arguments.h"
#include "core/data/outputs.h"
#include "core/format/tflite.h"
#include "core/runtime/accumulator.h"
#include "core/support/output_file.h"
#include "core/support/text.h"

namespace ql::cli {
namespace {

void warn_of_foreign_forms(const Model& model) {
  for (const SubgraphId subgraph : model.subgraphs.ids()) {
    for (const OpId op : model.subgraphs[subgraph].ops.ids()) {
      if (const auto form = form_that_litert_lacks(model, {subgraph, op})) {
        fmt::print(stderr, "warning: LiteRT would not compute {} like this: {}\n",
                   printable(op_label(model.subgraphs[subgraph], op)), *form);
      }
    }
  }
}

}  // namespace

void add_run(CLI::App& program) {
  struct Arguments {
    std::filesystem::path model;
    SampleArguments samples;
    std::filesystem::path output;
  };
  const auto arguments = std::make_shared<Arguments>();
  Command command(program, "run", "Run a model on samples and save its outputs");
  command.option("MODEL", arguments->model, "A .tflite file", Command::kRequired);
  arguments->samples.add_to(command, Command::kRequired);
  command.option("-o,--output", arguments->output, "The .npz file to write", Command::kRequired);
  command.threads_option();
  command.run([arguments](Progress& progress) {
    refuse_to_overwrite(arguments->output, arguments->samples.with({arguments->model}));
    const Model model = read_tflite(arguments->model);
    write_npz(arguments->output, collect_outputs(model, arguments->samples.load(model), progress));
    warn_of_foreign_forms(model);
  });
}

}  // namespace ql::cli
