#include "app/cli/json_output.h"
#include "app/cli/settings_options.h"
#include "core/analysis/verify.h"
#include "core/format/tflite.h"
#include "core/support/text.h"

namespace ql::cli {
namespace {

std::string_view severity_word(const Finding& finding) {
  return finding.is_error() ? "error" : "warning";
}

Json finding_json(const Finding& finding) {
  const auto index = [](auto id) { return id.valid() ? Json(id.value) : Json(); };
  return {{"severity", severity_word(finding)}, {"rule", finding.rule},
          {"subgraph", finding.subgraph.value}, {"op", index(finding.op)},
          {"tensor", index(finding.tensor)},    {"text", finding.text}};
}

void check_file(const std::filesystem::path& path, Target target, bool as_json) {
  const Model model = read_tflite(path);
  const std::vector<Finding> findings = verify(model, target);
  const int64_t errors = std::ranges::count_if(findings, &Finding::is_error);
  const int64_t warnings = std::ssize(findings) - errors;
  if (as_json) {
    Json list = Json::array();
    for (const Finding& finding : findings) list.push_back(finding_json(finding));
    print_json({{"target", traits_of(target).key},
                {"errors", errors},
                {"warnings", warnings},
                {"findings", list}});
  } else {
    for (const Finding& finding : findings) {
      fmt::print("{}: {} [{}]\n", severity_word(finding), printable(finding.text), finding.rule);
    }
  }
  const std::string tally = fmt::format("{} and {} for {}", count_of(errors, "error"),
                                        count_of(warnings, "warning"), traits_of(target).title);
  std::fflush(stdout);
  if (errors > 0) throw FileError(path, tally);
  if (!as_json) fmt::print("{}: {}\n", printable(path.string()), tally);
}

}  // namespace

void add_check(CLI::App& program) {
  struct Arguments {
    std::filesystem::path model;
    std::string target = "litert";
    bool json = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  Command command(program, "check", "List what would fail, be wrong or be slow on a target");
  command.option("MODEL", arguments->model, "A .tflite file", Command::kRequired);
  add_target_option(command, arguments->target);
  command.flag("--json", arguments->json, "Print JSON");
  command.run([arguments](Progress&) {
    check_file(arguments->model, *target_named(arguments->target), arguments->json);
  });
}

}  // namespace ql::cli
