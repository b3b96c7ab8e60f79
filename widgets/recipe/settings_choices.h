#pragma once

#include <vector>

#include "core/recipe/recipe.h"
#include "widgets/common/controls.h"

// The model-wide settings as choices, for the tool bar, the Recipe panel and the Export dialog.

namespace ql::ui {

using SettingsRequest = std::function<void(const Settings&, const QString& description)>;

/// The common presets, after an entry for the recipe itself if it is none of them.
std::vector<Choice> preset_choices(const Settings& settings, const SettingsRequest& request);
std::vector<Choice> target_choices(const Settings& settings, const SettingsRequest& request);
std::vector<Choice> io_choices(const Settings& settings, const SettingsRequest& request);
std::vector<Choice> refine_choices(const Settings& settings, const SettingsRequest& request);
std::vector<Choice> range_choices(const Settings& settings, const SettingsRequest& request);
std::vector<Choice> per_channel_choices(const Settings& settings, const SettingsRequest& request);

/// In the order of RangeMethod.
inline constexpr std::array kMethodTitles = {"min/max", "percentile", "least squares", "entropy"};

/// The preset that `recipe` is, or empty.
std::string preset_name(const Recipe& recipe);

}  // namespace ql::ui
