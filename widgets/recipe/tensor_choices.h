#pragma once

#include "widgets/common/panel.h"
#include "widgets/recipe/settings_choices.h"

// What a recipe says of tensors and not of ops: pinned ranges, and ties.

namespace ql::ui {

/// "Share one scale" for the selected tensors, with its obstacle if there is one.
Choice tie_choice(const Snapshot& snapshot, const Selection& selection,
                  const SettingsRequest& request);

/// "Automatic" and the usual ranges of inputs. Empty unless `tensor` is a float activation.
std::vector<Choice> pin_choices(const Snapshot& snapshot, TensorRef tensor,
                                const std::function<void(const RecipeEdit&)>& request);

/// Those choices with fields for any other range.
void add_pin_fields(Sheet& sheet, const Snapshot& snapshot, TensorRef tensor);

/// The ties that hold `tensor`, or all for none, each with a link that removes it.
void add_ties(Sheet& sheet, const Snapshot& snapshot, std::optional<TensorRef> tensor,
              const SettingsRequest& request);

}  // namespace ql::ui
