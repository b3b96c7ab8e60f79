#include "widgets/common/tuning.h"

namespace ql::ui {

const SensitivityTable::Option* Sensitivity::option_for(const SensitivityTable::Row& row,
                                                        const Scheme& scheme) {
  const auto bits = [](const std::optional<TensorConfig>& config) {
    return config ? config->bits : 0;
  };
  const SensitivityTable::Option* found = nullptr;
  for (const SensitivityTable::Option& option : row.options) {
    if (option.scheme.mode() != scheme.mode() ||
        bits(option.scheme.activations) != bits(scheme.activations) ||
        (scheme.weights && bits(option.scheme.weights) != bits(scheme.weights))) {
      continue;
    }
    found = &option;
    if (scheme.weights && option.scheme.weights->granularity == scheme.weights->granularity) break;
  }
  return found;
}

Settings Tuning::settings_at(size_t point) const {
  Settings result = settings;
  result.recipe = front.at(point).recipe;
  return result;
}

std::optional<size_t> Tuning::point_of(const Settings& now) const {
  const auto found = std::ranges::find(front, now.recipe, &TunePoint::recipe);
  const size_t point = found - front.begin();
  return found != front.end() && settings_at(point) == now ? std::optional(point) : std::nullopt;
}

const TuneTrial* Tuning::trial_at(size_t point) const {
  const auto found = std::ranges::find(trials, point, &TuneTrial::point);
  return found == trials.end() ? nullptr : &*found;
}

}  // namespace ql::ui
