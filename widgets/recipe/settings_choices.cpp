#include "widgets/recipe/settings_choices.h"

#include "core/recipe/presets.h"
#include "core/support/text.h"
#include "widgets/common/wording.h"

namespace ql::ui {
namespace {

/// The choice of giving `field` of the settings a value.
template <class Field, class Value>
Choice setting(const Settings& settings, const SettingsRequest& request, Field field, Value value,
               const QString& text, const QString& description, const QString& help = {}) {
  const auto take = [=] {
    Settings changed = settings;
    std::invoke(field, changed) = value;
    request(changed, description);
  };
  return {text, take, std::invoke(field, settings) == value, {}, help};
}

}  // namespace

std::string preset_name(const Recipe& recipe) {
  for (const Preset& preset : all_presets()) {
    if (preset.recipe == recipe) return preset.name;
  }
  return {};
}

std::vector<Choice> preset_choices(const Settings& settings, const SettingsRequest& request) {
  std::vector<Choice> choices;
  for (const Preset& preset : all_presets()) {
    if (!preset.common) continue;
    const QString name = shown(preset.name);
    choices.push_back(setting(settings, request, &Settings::recipe, preset.recipe, name,
                              "Use " + name, capitalised(shown(preset.summary))));
  }
  choices.push_back(setting(settings, request, &Settings::recipe, Recipe(), "none",
                            "Quantize nothing", "Leave the model as it is"));
  if (std::ranges::any_of(choices, &Choice::current)) return choices;
  std::string own = preset_name(settings.recipe);
  if (own.empty()) own = "custom, " + count_of(std::ssize(settings.recipe.rules), "rule");
  choices.insert(choices.begin(), {.text = shown(own), .current = true});
  return choices;
}

std::vector<Choice> target_choices(const Settings& settings, const SettingsRequest& request) {
  std::vector<Choice> choices;
  for (const TargetTraits& target : all_targets()) {
    const QString title = capitalised(shown(target.title));
    choices.push_back(setting(settings, request, &Settings::target, target.target, title,
                              "Target " + shown(target.title)));
  }
  return choices;
}

std::vector<Choice> io_choices(const Settings& settings, const SettingsRequest& request) {
  const QString description = "Change the type of inputs and outputs";
  std::vector<Choice> choices = {setting(settings, request, &Settings::io,
                                         std::optional<DataType>(), "as the recipe says",
                                         description)};
  for (const auto type : {DataType::FLOAT32, DataType::INT8, DataType::UINT8, DataType::INT16}) {
    choices.push_back(
        setting(settings, request, &Settings::io, type, shown(type_name(type)), description));
  }
  return choices;
}

std::vector<Choice> refine_choices(const Settings& settings, const SettingsRequest& request) {
  return {setting(settings, request, &Settings::refine, true, "on", "Refine"),
          setting(settings, request, &Settings::refine, false, "off", "Do not refine")};
}

std::vector<Choice> range_choices(const Settings& settings, const SettingsRequest& request) {
  const auto field = [](auto& each) -> auto& { return each.recipe.ranges; };
  const QString description = "Change how ranges are chosen";
  std::vector<Choice> choices = {
      setting(settings, request, field, std::optional<RangeChoice>(), "automatic", description)};
  RangeChoice ranges = settings.recipe.ranges.value_or(RangeChoice());
  for (size_t i = 0; i < kMethodTitles.size(); ++i) {
    ranges.method = static_cast<RangeMethod>(i);
    choices.push_back(setting(settings, request, field, ranges, kMethodTitles[i], description));
  }
  return choices;
}

std::vector<Choice> per_channel_choices(const Settings& settings, const SettingsRequest& request) {
  const auto field = [](auto& each) -> auto& { return each.recipe.per_channel; };
  return {
      setting(settings, request, field, true, "as the rules say", "Allow scales per channel"),
      setting(settings, request, field, false, "never per channel", "Forbid scales per channel")};
}

}  // namespace ql::ui
