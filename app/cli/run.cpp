#include "app/cli/command.h"
#include "app/cli/sample_arguments.h"
#include "core/data/outputs.h"
#include "core/format/tflite.h"
#include "core/support/output_file.h"

namespace ql::cli {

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
  });
}

}  // namespace ql::cli
