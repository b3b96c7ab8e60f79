#include "app/cli/command.h"
#include "app/cli/json_output.h"
#include "core/ops/op_table.h"

namespace ql::cli {
namespace {

constexpr auto kKernelNames = std::to_array<std::pair<Kernels, std::string_view>>({
    {kA8, "a8"},
    {kA16, "a16"},
    {kW4A8, "w4a8"},
    {kW4A16, "w4a16"},
    {kD8, "d8"},
    {kD4, "d4"},
    {kD2, "d2"},
    {kD4B, "d4b"},
    {kD2B, "d2b"},
});

std::vector<std::string_view> kernel_names(Kernels kernels) {
  std::vector<std::string_view> names;
  for (const auto& [kernel, name] : kKernelNames) {
    if (kernels & kernel) names.push_back(name);
  }
  return names;
}

std::string scale_rule_text(const OpTraits& traits) {
  switch (traits.rule) {
    case ScaleRule::kFree: return "free";
    case ScaleRule::kSameAsInput: return "as input";
    case ScaleRule::kSameAsOutput: return "shared";
    case ScaleRule::kFixed: break;
  }
  return fmt::format("1/{:g}, {}", 1 / traits.fixed.scale, traits.fixed.zero_point);
}

std::vector<OpTraits> rows_by_name() {
  std::vector<OpTraits> rows(op_table().begin(), op_table().end());
  std::ranges::sort(rows, {}, [](const OpTraits& row) { return op_code_name(row.code); });
  return rows;
}

void print_table_json() {
  Json rows = Json::array();
  for (const OpTraits& row : rows_by_name()) {
    rows.push_back({{"op", op_code_name(row.code)},
                    {"scale", scale_rule_text(row)},
                    {"weights", row.has_weights()},
                    {"per_channel", kernel_names(row.weights.per_channel & row.litert)},
                    {"litert", kernel_names(row.litert)},
                    {"micro", kernel_names(row.micro)},
                    {"ethos-u", kernel_names(row.ethos_u)},
                    {"edgetpu", kernel_names(row.edge_tpu)}});
  }
  print_json(rows);
}

void print_table_markdown() {
  fmt::print("| Op | Scale | LiteRT | Micro | Ethos-U | Edge TPU |\n|---|---|---|---|---|---|\n");
  for (const OpTraits& row : rows_by_name()) {
    fmt::print("| {} | {} |", op_code_name(row.code), scale_rule_text(row));
    for (const Kernels kernels : {row.litert, row.micro, row.ethos_u, row.edge_tpu}) {
      const auto names = kernel_names(kernels);
      fmt::print(" {} |", names.empty() ? "-" : fmt::to_string(fmt::join(names, " ")));
    }
    fmt::print("\n");
  }
}

}  // namespace

void add_ops(CLI::App& program) {
  const auto as_json = std::make_shared<bool>();
  Command command(program, "ops", "Print the integer kernels of each op on each target");
  command.flag("--json", *as_json, "Print JSON");
  command.run([as_json](Progress&) { *as_json ? print_table_json() : print_table_markdown(); });
}

}  // namespace ql::cli
