#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "core/support/error.h"
#include "core/support/progress.h"

namespace CLI {
class App;
}

namespace ql::cli {

/// One subcommand's arguments. It keeps CLI11's large header out of every file but one.
/// Names are CLI11's: "MODEL" is positional, "-o,--output" an option.
class Command {
 public:
  enum Need { kOptional, kRequired };

  Command(CLI::App& program, const std::string& name, const std::string& help);

  /// T is std::string, std::filesystem::path, int or double, or a vector of the first two for an
  /// option that may repeat. `value` must outlive the run.
  template <class T>
  void option(const std::string& name, T& value, const std::string& help, Need need = kOptional);
  /// One of `choices`, in any letter case; `value` gets the spelling given here.
  void choice(const std::string& name, std::string& value, const std::vector<std::string>& choices,
              const std::string& help);
  void flag(const std::string& name, bool& value, const std::string& help);
  /// Adds --threads.
  void threads_option();

  /// What to do once the arguments are in. It reports a refusal by throwing Error. The progress
  /// shows on a terminal and is cancelled by Ctrl+C.
  void run(std::function<void(Progress&)> action);

 private:
  CLI::App* app_;
};

/// Arguments that parse but do not go together. The exit status is then 2, not 1.
struct UsageError : Error {
  using Error::Error;
};

/// Ends the program as done, without taking apart what it holds in memory: for a large graph that
/// takes a tenth as long as all the work. Files must be committed before.
[[noreturn]] void exit_done();

using AddCommand = void (*)(CLI::App& program);

/// Runs the subcommand that the arguments choose, and returns the exit status.
int run_program(int argc, char** argv, const std::vector<AddCommand>& commands);

}  // namespace ql::cli
