#pragma once

#include "core/pipeline/tune.h"

namespace ql::ui {

/// What each op costs at each precision, as measured with `settings`.
struct Sensitivity {
  Settings settings;
  SensitivityTable table;

  /// The option with the widths of `scheme`, and if possible its granularity; null if there is
  /// none.
  static const SensitivityTable::Option* option_for(const SensitivityTable::Row& row,
                                                    const Scheme& scheme);
};

/// What Tune found, starting from `settings`.
struct Tuning {
  Settings settings;
  TuneGoal goal;
  std::vector<TunePoint> front;
  std::vector<TuneTrial> trials;
  TuneTrial chosen;
  bool goal_met = false;

  Settings settings_at(size_t point) const;
  /// The point that `now` is; nothing if it is none of them.
  std::optional<size_t> point_of(const Settings& now) const;
  /// Null for a point that was not run.
  const TuneTrial* trial_at(size_t point) const;
};

}  // namespace ql::ui
