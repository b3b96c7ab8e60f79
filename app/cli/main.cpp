#include "app/cli/command.h"

namespace ql::cli {

// Each is defined in the file of its name.
void add_calibrate(CLI::App& program);
void add_check(CLI::App& program);
void add_compare(CLI::App& program);
void add_explain(CLI::App& program);
void add_inspect(CLI::App& program);
void add_ops(CLI::App& program);
void add_optimize(CLI::App& program);
void add_quantize(CLI::App& program);
void add_recipe(CLI::App& program);
void add_run(CLI::App& program);
void add_tune(CLI::App& program);

}  // namespace ql::cli

int main(int argc, char** argv) {
  using namespace ql::cli;
  return run_program(argc, argv,
                     {add_inspect, add_run, add_calibrate, add_compare, add_explain, add_quantize,
                      add_tune, add_optimize, add_check, add_recipe, add_ops});
}
