#pragma once

#include <map>
#include <vector>

#include "core/plan/plan.h"
#include "core/plan/prepared_model.h"

namespace ql {

class Statistics;

/// What running the model has shown; guards and refinement make it, and planning obeys it.
struct Constraints {
  /// An op that needs more than its rule gives it.
  struct Repair {
    /// int16 activations where the op has such a kernel; otherwise, and when false, float.
    bool try_int16 = true;
    Reason reason;
  };

  std::map<OpRef, Repair> repairs;
  std::vector<Reason> refusals;
  std::vector<Reason> warnings;
  /// See refinement.h; null for none.
  std::shared_ptr<const Refinement> refinement;
};

/// Decides everything, quickly enough to follow each edit. Without `statistics` a plan that needs
/// ranges is provisional. Throws Error only for a recipe that does not fit the model.
Plan make_plan(const PreparedModel& model, const Settings& settings,
               const Statistics* statistics = nullptr, const Constraints& constraints = {});

/// True if it is plain without planning that the plan will ask for measured ranges. Otherwise only
/// a plan can tell.
bool evidently_needs_statistics(const PreparedModel& model, const Settings& settings);

}  // namespace ql
