#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/recipe/recipe.h"

namespace ql {

class JsonNode;

/// Reads AI Edge Quantizer's list of rules, or our object that holds such a list and more.
/// Throws Error with the place of a mistake and what was expected there.
Recipe parse_recipe(std::string_view json);
/// The same for a recipe that is part of a larger document.
Recipe read_recipe(const JsonNode& root);

/// The list of rules whenever that says everything, and our object otherwise.
std::string format_recipe(const Recipe& recipe);

/// A preset by name, or else a JSON file.
Recipe load_recipe(const std::string& preset_or_path);

/// The recipes for the models of a bundle, by model type; "default" is for all others. Reads one
/// recipe for all, or an object whose members are recipes, presets or paths, as AI Edge Quantizer
/// does. A path may be relative to that object's file; such files are added to `files`.
std::map<std::string, Recipe> load_recipe_map(const std::string& preset_or_path,
                                              std::vector<std::filesystem::path>& files);

}  // namespace ql
