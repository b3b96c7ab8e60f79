#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/recipe/recipe.h"

namespace ql {

/// A recipe of one rule for all ops, under the name that AI Edge Quantizer gives it.
struct Preset {
  std::string name;
  std::string summary;
  Recipe recipe;
  /// One of the few worth putting in a short menu.
  bool common = false;
};

std::span<const Preset> all_presets();
/// In any letter case; null if there is none.
const Preset* find_preset(std::string_view name);

/// AI Edge Quantizer's presets for bundles, by name: a recipe for each model type.
const std::map<std::string, std::map<std::string, Recipe>>& bundle_presets();

}  // namespace ql
