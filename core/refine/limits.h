#pragma once

#include "core/analysis/role_view.h"
#include "core/calibration/statistics.h"
#include "core/plan/refinement.h"
#include "core/recipe/recipe.h"
#include "core/refine/sample_split.h"

// A detector or a stream can have huge values that its job never needs. Where the error at the
// outputs, seen through their roles, shows that, a tensor gets a limit. The float model is then run
// with its limits, so that later ranges, fits and guards all see what the integers will.

namespace ql {

struct Plan;

struct ChosenLimit {
  Range range;
  /// Empty where a pin already says why.
  Reason reason;
};
using ChosenLimits = std::map<TensorRef, ChosenLimit>;

/// What the searches go by. `plan` is of `model`, whose `statistics` these are.
struct LimitTask {
  const Model& model;
  const Plan& plan;
  const Statistics& statistics;
  const RoleView& roles;
  const Samples& samples;
  Progress& progress;
};

/// For boxes, the range of those that are near a detection in some sample.
ChosenLimits limit_boxes(const LimitTask& task);

/// A sentence for each fed state that grows with time.
std::vector<Reason> report_growing_state(const LimitTask& task);

/// For each fed state with a long tail, the range with the least error at the other outputs.
ChosenLimits limit_state(const LimitTask& task);

enum class Tails {
  /// Only where a limit gains much. Equalising deals better with a few wide channels.
  kExtreme,
  kAll,
};

/// The same for 8-bit activations.
ChosenLimits limit_activations(const LimitTask& task, Tails tails);

/// `refinement` with those limits too, and with the statistics that `samples` then give.
Refinement with_limits(Refinement refinement, const ChosenLimits& limits, const LimitTask& task);

}  // namespace ql
