#pragma once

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

}  // namespace ql
