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
