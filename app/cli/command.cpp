#include "app/cli/command.h"

#include <fmt/format.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <atomic>
#include <csignal>

#include "core/support/error.h"
#include "core/support/parallel.h"
#include "core/support/text.h"

namespace ql::cli {
namespace {

constexpr int kRefused = 1;
constexpr int kWrongUsage = 2;
constexpr int kInterrupted = 130;

/// Shows a job's progress on a terminal, and turns the first Ctrl+C into a cancellation, so that
/// a half-written output is removed.
Progress& terminal_progress() {
  static Progress progress([](const std::string& stage, double fraction) {
    static const bool terminal = ::isatty(STDERR_FILENO) != 0;
    if (!terminal) return;
    fmt::print(stderr, "\r\x1b[K");
    if (fraction < 1) fmt::print(stderr, "{} {:.0f}%\r", stage, fraction * 100);
  });
  for (const int number : {SIGINT, SIGTERM}) {
    std::signal(number, [](int received) {
      progress.cancel();  // NOLINT(bugprone-signal-handler): one lock-free store
      std::signal(received, SIG_DFL);
    });
  }
  return progress;
}

int refuse(std::string_view cause, int status) {
  if (::isatty(STDERR_FILENO) != 0) fmt::print(stderr, "\r\x1b[K");
  fmt::print(stderr, "quantloupe-cli: {}\n", printable(cause));
  return status;
}

}  // namespace

Command::Command(CLI::App& program, const std::string& name, const std::string& help)
    : app_(program.add_subcommand(name, help)) {}

template <class T>
void Command::option(const std::string& name, T& value, const std::string& help, Need need) {
  CLI::Option* added = nullptr;
  if constexpr (std::is_same_v<T, std::vector<std::filesystem::path>>) {
    added = app_->add_option_function<std::vector<std::string>>(
        name, [&value](const auto& texts) { value.assign(texts.begin(), texts.end()); }, help);
  } else if constexpr (std::is_same_v<T, std::filesystem::path>) {
    added = app_->add_option_function<std::string>(
        name, [&value](const std::string& text) { value = text; }, help);
  } else {
    added = app_->add_option(name, value, help);
  }
  added->required(need == kRequired)->allow_extra_args(false);
}

template void Command::option(const std::string&, std::string&, const std::string&, Need);
template void Command::option(const std::string&, std::filesystem::path&, const std::string&, Need);
template void Command::option(const std::string&, int&, const std::string&, Need);
template void Command::option(const std::string&, double&, const std::string&, Need);
template void Command::option(const std::string&, std::vector<std::string>&, const std::string&,
                              Need);
template void Command::option(const std::string&, std::vector<std::filesystem::path>&,
                              const std::string&, Need);

void Command::choice(const std::string& name, std::string& value,
                     const std::vector<std::string>& choices, const std::string& help) {
  app_->add_option(name, value, help)->transform(CLI::IsMember(choices, CLI::ignore_case));
}

void Command::flag(const std::string& name, bool& value, const std::string& help) {
  app_->add_flag(name, value, help);
}

void Command::threads_option() {
  app_->add_option_function<int>("--threads", set_thread_limit, "Use at most this many threads")
      ->check(CLI::Range(1, 4096));
}

void Command::run(std::function<void(Progress&)> action) {
  app_->callback([action = std::move(action)] { action(terminal_progress()); });
}

void exit_done() {
  std::fflush(nullptr);
  std::_Exit(0);
}

int run_program(int argc, char** argv, const std::vector<AddCommand>& commands) {
  CLI::App program("Inspects and quantizes LiteRT (.tflite) models.", "quantloupe-cli");
  program.set_version_flag("--version", QUANTLOUPE_VERSION);
  program.require_subcommand(1);
  for (const AddCommand add : commands) add(program);
  try {
    program.parse(argc, argv);
    return 0;
  } catch (const CLI::ParseError& error) {
    return program.exit(error) == 0 ? 0 : kWrongUsage;
  } catch (const UsageError& error) {
    return refuse(error.what(), kWrongUsage);
  } catch (const Cancelled&) {
    return refuse("cancelled; nothing was written", kInterrupted);
  } catch (const std::bad_alloc&) {
    return refuse("there is not enough memory", kRefused);
  } catch (const std::exception& error) {
    return refuse(error.what(), kRefused);
  }
}

}  // namespace ql::cli
