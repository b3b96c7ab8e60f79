#include "app/cli/settings_options.h"

#include <set>

#include "core/calibration/statistics_file.h"
#include "core/passes/pass.h"
#include "core/pipeline/project_model.h"
#include "core/recipe/recipe_json.h"
#include "core/support/text.h"

namespace ql::cli {
namespace {

const std::map<std::string, DataType> kIoTypes = {{"float", DataType::FLOAT32},
                                                  {"int8", DataType::INT8},
                                                  {"uint8", DataType::UINT8},
                                                  {"int16", DataType::INT16}};

}  // namespace

void add_target_option(Command& command, std::string& key) {
  std::vector<std::string> targets;
  for (const TargetTraits& target : all_targets()) targets.emplace_back(target.key);
  command.choice("--target", key, targets, "Where the model is to run (default: litert)");
}

void IoOption::add_to(Command& command, const std::string& help) {
  command.choice("--io", word_, {"float", "int8", "uint8", "int16"}, help);
}

std::optional<DataType> IoOption::type() const {
  return word_.empty() ? std::nullopt : std::optional(kIoTypes.at(word_));
}

void SettingsOptions::add_to(Command& command) {
  command.option("MODEL", model_,
                 "A .tflite file, a .litertlm bundle, BUNDLE#MODEL_TYPE or a .qloupe project",
                 Command::kRequired);
  command.option("--recipe", recipe_, "A preset, such as static_wi8_ai8, or a JSON file");
  samples_.add_to(command, Command::kOptional);
  command.option("--stats", statistics_,
                 "Saved statistics to take ranges from, instead of calibrating");
  command.choice("--ranges", ranges_, {kRangeMethodNames.begin(), kRangeMethodNames.end()},
                 "How to choose activations' ranges, whatever the recipe says");
  io_.add_to(command, "The type of inputs and outputs, whatever the recipe says");
  add_target_option(command, target_);
  roles_.add_to(command);
  command.flag("--no-refine", no_refine_, "Use min/max ranges and nearest rounding");
  command.option("--max-ram", most_ram_, "The most bytes that activations may take at once");
  command.threads_option();
}

Project SettingsOptions::project() const {
  if (!is_project_path(model_) && recipe_.empty()) throw UsageError("--recipe is required");
  return overridden(is_project_path(model_) ? read_project(model_) : Project{model_});
}

std::optional<Bundle> SettingsOptions::bundle() const {
  if (is_bundle(model_)) return read_bundle(model_);
  const Project chosen = project();
  return chosen.whole_bundle ? std::optional(bundle_of(chosen)) : std::nullopt;
}

Project SettingsOptions::overridden(Project project) const {
  if (const auto target = target_named(target_)) project.settings.target = *target;
  if (io_.type()) project.settings.io = io_.type();
  if (no_refine_) project.settings.refine = false;
  for (const auto& path : samples_.data) project.data.push_back({path, samples_.options()});
  return project;
}

QuantizeRequest SettingsOptions::load() const {
  Project chosen = project();
  if (!recipe_.empty()) chosen.settings.recipe = load_recipe(recipe_);
  return request_for(open_project_model(chosen), chosen);
}

std::map<size_t, QuantizeRequest> SettingsOptions::load(
    const Bundle& bundle, std::vector<std::filesystem::path>& inputs) const {
  std::map<size_t, QuantizeRequest> requests;
  std::set<std::filesystem::path> used;
  std::map<std::filesystem::path, std::exception_ptr> misfits;
  const auto keep_fitting = [&](std::vector<std::filesystem::path>& files, const auto& read) {
    std::erase_if(files, [&](const std::filesystem::path& file) {
      try {
        read(file);
        used.insert(file);
        return false;
      } catch (const Error&) {
        misfits[file] = std::current_exception();
        return true;
      }
    });
  };
  if (!is_project_path(model_) && recipe_.empty()) throw UsageError("--recipe is required");
  std::map<size_t, Project> parts =
      parts_of(is_project_path(model_) ? read_project(model_) : bundle_project(bundle), bundle);
  std::map<size_t, Recipe> recipes;
  if (!recipe_.empty()) recipes = recipes_for(bundle, load_recipe_map(recipe_, inputs));
  for (auto& [section, part] : parts) {
    if (recipes.contains(section)) {
      part.settings.recipe = recipes[section];
    } else if (is_left_alone(part)) {
      continue;
    }
    const auto opened = open_project_model(part);
    const Model& model = opened->model();
    SettingsOptions own = *this;
    keep_fitting(own.samples_.data,
                 [&](const auto& file) { load_samples(model, {file}, samples_.options()); });
    keep_fitting(own.statistics_, [&](const auto& file) { load_statistics(model, {file}); });
    requests[section] = own.request_for(opened, own.overridden(part));
  }
  for (const auto& [file, failure] : misfits) {
    if (!used.contains(file)) std::rethrow_exception(failure);
  }
  return requests;
}

QuantizeRequest SettingsOptions::request_for(std::shared_ptr<const PreparedModel> model,
                                             const Project& chosen) const {
  if (chosen.settings.recipe.prune_channels)
    model = std::make_shared<const PreparedModel>(prune_channels(model->model()).model);
  QuantizeRequest request = {std::move(model), chosen.settings};
  if (!chosen.data.empty()) request.samples = load_data(request.model->model(), chosen.data);
  if (request.samples) print_notes(*request.samples);
  request.settings.recipe =
      edited(std::move(request.settings.recipe), request.model->model(), SetRoles{roles_.parsed()});
  if (!ranges_.empty()) {
    const auto method = std::ranges::find(kRangeMethodNames, ranges_) - kRangeMethodNames.begin();
    std::optional<RangeChoice>& ranges = request.settings.recipe.ranges;
    ranges = {static_cast<RangeMethod>(method), ranges.value_or(RangeChoice()).percentile};
  }
  if (const int64_t limit = byte_limit(most_ram_, "--max-ram"))
    request.settings.recipe.max_ram = limit;
  if (!statistics_.empty()) {
    request.statistics =
        std::make_shared<const Statistics>(load_statistics(request.model->model(), statistics_));
  }
  return request;
}

std::vector<std::filesystem::path> SettingsOptions::input_files() const {
  std::vector<std::filesystem::path> files = samples_.with(statistics_);
  files.insert(files.end(), {model_, recipe_});
  if (is_project_path(model_))
    std::ranges::copy(read_project(model_).inputs(), std::back_inserter(files));
  return files;
}

int64_t byte_limit(double value, std::string_view option) {
  if (std::isnan(value)) return 0;
  if (value < 1 || value >= 1e18)
    throw UsageError(fmt::format("{} must be a positive number of bytes", option));
  return static_cast<int64_t>(value);
}

void print_warnings(const Model& model, const Plan& plan) {
  for (const Reason& warning : plan.warnings)
    fmt::print(stderr, "warning: {}\n", printable(warning.text(model)));
}

}  // namespace ql::cli
