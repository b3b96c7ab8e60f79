#include "app/cli/command.h"

namespace ql::cli {

// Each is defined in the file of its name.
void add_inspect(CLI::App& program);

}  // namespace ql::cli

int main(int argc, char** argv) {
  using namespace ql::cli;
  return run_program(argc, argv, {add_inspect});
}
