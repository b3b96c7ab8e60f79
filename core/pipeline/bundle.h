#pragma once

#include <map>

#include "core/format/litertlm.h"
#include "core/pipeline/project.h"
#include "core/pipeline/quantize.h"

namespace ql {

/// The recipe of each model that has one, by its section; see load_recipe_map(). Throws if no model
/// has one.
std::map<size_t, Recipe> recipes_for(const Bundle& bundle,
                                     const std::map<std::string, Recipe>& recipes);

/// A project for all of a bundle, without recipes, whose own model is the first. Throws if the
/// bundle has none.
Project bundle_project(const Bundle& bundle);

/// The bundle of a project that is for a whole one.
Bundle bundle_of(const Project& project);

/// The project's own model and its others, by section. Throws if one is not in the bundle.
std::map<size_t, Project> parts_of(const Project& project, const Bundle& bundle);

/// Whether a model of a bundle is copied as it is, since nothing is asked of it.
bool is_left_alone(const Project& part);

/// The same project, with `model` as its own if that is one of its others.
Project turned_to(Project project, const std::filesystem::path& model);

struct QuantizedSection {
  std::shared_ptr<const PreparedModel> opened;
  Quantized result;
};

/// export_model() for a bundle, in which `sections` are replaced.
uint64_t export_bundle(const Bundle& bundle, const std::map<size_t, QuantizedSection>& sections,
                       const std::filesystem::path& path,
                       std::vector<std::filesystem::path> other_inputs, Progress& progress);

}  // namespace ql
