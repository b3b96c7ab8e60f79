#include "core/pipeline/tune.h"

#include <cmath>

#include "app/cli/export_arguments.h"
#include "app/cli/json_output.h"
#include "app/cli/settings_options.h"
#include "core/recipe/recipe_json.h"
#include "core/support/output_file.h"
#include "core/support/text.h"

namespace ql::cli {
namespace {

struct TuneArguments {
  SettingsOptions settings;
  std::filesystem::path output;
  std::filesystem::path recipe;
  double most_bytes = NAN;
  double least_snr = NAN;
  double most_drop = NAN;
  bool no_prune = false;
  ExportOptions exporting;
  bool json = false;
};

TuneGoal goal_of(const TuneArguments& arguments) {
  const auto given = [](double value) {
    return std::isnan(value) ? std::nullopt : std::optional(value);
  };
  TuneGoal goal = {.most_bytes = byte_limit(arguments.most_bytes, "--max-bytes"),
                   .least_snr_db = given(arguments.least_snr),
                   .most_top1_drop = given(arguments.most_drop),
                   .prune = !arguments.no_prune,
                   .exporting = arguments.exporting};
  if ((goal.most_bytes > 0) == (goal.least_snr_db || goal.most_top1_drop))
    throw UsageError("give either --max-bytes, or --min-snr or --max-top1-drop");
  return goal;
}

/// An op's scheme without the weights that it does not have.
std::string option_name(const SensitivityTable::Row& row, size_t option) {
  Scheme scheme = row.options[option].scheme;
  if (!row.planned.weights) scheme.weights.reset();
  return describe(scheme);
}

const TuneTrial* trial_of(const Tuned& tuned, size_t point) {
  const auto found = std::ranges::find(tuned.trials, point, &TuneTrial::point);
  return found == tuned.trials.end() ? nullptr : &*found;
}

void print_tuning_json(const Model& model, const Tuned& tuned) {
  Json ops = Json::array();
  for (size_t i = 0; i < tuned.table.rows.size(); ++i) {
    const SensitivityTable::Row& row = tuned.table.rows[i];
    Json options = Json::array();
    for (size_t j = 0; j < row.options.size(); ++j) {
      options.push_back({{"scheme", option_name(row, j)},
                         {"snr_db", row.options[j].snr_db()},
                         {"bytes", row.options[j].bytes}});
    }
    ops.push_back({{"subgraph", row.op.subgraph.value},
                   {"index", row.op.op.value},
                   {"type", model.op(row.op).type_name()},
                   {"scheme", option_name(row, tuned.front[tuned.chosen.point].choices[i])},
                   {"options", std::move(options)}});
  }
  Json front = Json::array();
  for (size_t i = 0; i < tuned.front.size(); ++i) {
    const TunePoint& point = tuned.front[i];
    front.push_back({{"bytes", point.bytes},
                     {"ram_bytes", point.ram_bytes},
                     {"foretold_snr_db", point.foretold_snr_db}});
    if (const TuneTrial* trial = trial_of(tuned, i)) front.back()["snr_db"] = trial->snr_db;
  }
  print_json(Json{{"bytes", tuned.chosen.bytes},
                  {"snr_db", tuned.chosen.snr_db},
                  {"ram_bytes", tuned.chosen.ram_bytes},
                  {"pruned", tuned.recipe().prune_channels},
                  {"chosen", tuned.chosen.point},
                  {"front", std::move(front)},
                  {"ops", std::move(ops)}});
}

void print_tuning(const Model& model, const Tuned& tuned) {
  if (const int64_t layers = std::ranges::count_if(tuned.pruning, &PassNote::changed); layers > 0) {
    fmt::print("{} lost dead channels first; `optimize --pass prune-channels` lists them.\n\n",
               count_of(layers, "layer"));
  }
  fmt::print("SNR at the outputs with one op quantized, in dB; * is chosen\n");
  for (size_t i = 0; i < tuned.table.rows.size(); ++i) {
    const SensitivityTable::Row& row = tuned.table.rows[i];
    fmt::print("  {:<24}", printable(op_label(model.subgraphs[row.op.subgraph], row.op.op)));
    for (size_t j = 0; j < row.options.size(); ++j) {
      const std::string name = option_name(row, j);
      const bool chosen = tuned.front[tuned.chosen.point].choices[i] == j;
      fmt::print(" {}{}", chosen ? '*' : ' ', name.substr(name.find(' ') + 1));
      if (row.options[j].scheme.mode() != Mode::kFloat)
        fmt::print(" {:.1f}", row.options[j].snr_db());
    }
    fmt::print("\n");
  }
  fmt::print("\n{:>12} {:>12} {:>12} {:>12}\n", "bytes", "activations", "foretold dB",
             "measured dB");
  for (size_t i = 0; i < tuned.front.size(); ++i) {
    const TunePoint& point = tuned.front[i];
    fmt::print("{:>12} {:>12} {:>12.1f}", point.bytes, point.ram_bytes, point.foretold_snr_db);
    if (const TuneTrial* trial = trial_of(tuned, i))
      fmt::print(" {:>12.1f}{}", trial->snr_db, i == tuned.chosen.point ? " *" : "");
    fmt::print("\n");
  }
}

void run_tune(const TuneArguments& arguments, Progress& progress) {
  const TuneGoal goal = goal_of(arguments);
  std::vector<std::filesystem::path> inputs = arguments.settings.input_files();
  refuse_to_overwrite(arguments.output, inputs);
  if (!arguments.recipe.empty()) {
    refuse_to_overwrite(arguments.recipe, inputs);
    for (const auto& other : {arguments.output, arguments.exporting.c_array}) {
      if (!other.empty() &&
          weakly_canonical(absolute(arguments.recipe)) == weakly_canonical(absolute(other)))
        throw UsageError("--save-recipe and another output name the same file");
    }
  }
  const QuantizeRequest request = arguments.settings.load();
  const Model& model = request.model->model();
  const Tuned tuned = tune(request, goal, progress);
  if (!tuned.shortfall.empty()) throw FileError(model.path(), tuned.shortfall);
  // The recipe goes first, so that no model is left behind if it cannot be written.
  if (!arguments.recipe.empty()) write_file(arguments.recipe, format_recipe(tuned.recipe()));
  const uint64_t bytes = export_model(*tuned.model, tuned.result, arguments.output, inputs,
                                      progress, arguments.exporting);
  if (arguments.json) return print_tuning_json(model, tuned);
  print_tuning(model, tuned);
  fmt::print("\n{}: {} bytes, {} bytes of activations, {:.1f} dB\n",
             printable(arguments.output.string()), bytes, tuned.chosen.ram_bytes,
             tuned.chosen.snr_db);
}

}  // namespace

void add_tune(CLI::App& program) {
  const auto arguments = std::make_shared<TuneArguments>();
  Command command(program, "tune", "Choose each op's precision for a size or an accuracy");
  arguments->settings.add_to(command);
  command.option("--max-bytes", arguments->most_bytes, "Find the best model of at most this size");
  command.option("--min-snr", arguments->least_snr,
                 "Find the smallest model whose worst output has this SNR, in dB");
  command.option("--max-top1-drop", arguments->most_drop,
                 "Find the smallest model that loses at most so many points of top-1");
  command.flag("--no-prune", arguments->no_prune, "Keep channels that are constant or unused");
  add_export_options(command, arguments->exporting);
  command.option("-o,--output", arguments->output, "The .tflite file to write", Command::kRequired);
  command.option("--save-recipe", arguments->recipe, "Also write the recipe that was found");
  command.flag("--json", arguments->json, "Print the sensitivities and the front as JSON");
  command.run([arguments](Progress& progress) { run_tune(*arguments, progress); });
}

}  // namespace ql::cli
