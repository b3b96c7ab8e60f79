#include "core/pipeline/bundle.h"

#include "core/support/error.h"
#include "core/support/input_file.h"
#include "core/support/output_file.h"

namespace ql {

std::map<size_t, Recipe> recipes_for(const Bundle& bundle,
                                     const std::map<std::string, Recipe>& recipes) {
  std::map<size_t, Recipe> chosen;
  for (const size_t section : bundle.models()) {
    auto found = recipes.find(bundle.sections[section].model_type);
    if (found == recipes.end()) found = recipes.find("default");
    if (found != recipes.end()) chosen[section] = found->second;
  }
  if (chosen.empty()) throw FileError(bundle.file->path(), "has no model that the recipe is for");
  return chosen;
}

Project bundle_project(const Bundle& bundle) {
  const std::vector<size_t> models = bundle.models();
  if (models.empty()) throw FileError(bundle.file->path(), "is a .litertlm bundle without a model");
  Project project = {.model = bundle.path_of(models.front()), .whole_bundle = true};
  for (const size_t section : std::span(models).subspan(1))
    project.other_models.push_back({bundle.path_of(section)});
  return project;
}

Bundle bundle_of(const Project& project) {
  return read_bundle(split_part_name(project.model).first);
}

std::map<size_t, Project> parts_of(const Project& project, const Bundle& bundle) {
  const std::vector<size_t> models = bundle.models();
  std::map<size_t, Project> parts;
  const auto add = [&](const Project& part) {
    const auto section =
        std::ranges::find(models, part.model, [&](size_t each) { return bundle.path_of(each); });
    if (section == models.end() || parts.contains(*section))
      throw FileError(part.model, "is not a model of the project's bundle, or is listed twice");
    parts[*section] = {part.model, part.data, part.settings, part.passes};
  };
  add(project);
  for (const Project& other : project.other_models) add(other);
  return parts;
}

bool is_left_alone(const Project& part) {
  return part.settings.recipe.rules.empty() && !part.settings.io && part.passes.empty();
}

Project turned_to(Project project, const std::filesystem::path& model) {
  const auto other = std::ranges::find(project.other_models, model, &Project::model);
  if (other == project.other_models.end()) return project;
  std::swap(project.model, other->model);
  std::swap(project.data, other->data);
  std::swap(project.settings, other->settings);
  std::swap(project.passes, other->passes);
  return project;
}

uint64_t export_bundle(const Bundle& bundle, const std::map<size_t, QuantizedSection>& sections,
                       const std::filesystem::path& path,
                       std::vector<std::filesystem::path> other_inputs, Progress& progress) {
  std::map<size_t, Model> models;
  for (const auto& [section, quantized] : sections) {
    require_exportable(*quantized.opened, quantized.result, bundle.path_of(section));
    models[section] = quantized.result.model;
  }
  other_inputs.push_back(bundle.file->path());
  refuse_to_overwrite(path, other_inputs);
  return write_bundle(bundle, models, path, progress);
}

}  // namespace ql
