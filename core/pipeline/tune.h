#pragma once

#include "core/pipeline/tune_front.h"

namespace ql {

/// With a size limit, the best model within it; otherwise the smallest that is good enough.
struct TuneGoal {
  /// 0 for no limit.
  int64_t most_bytes = 0;
  int64_t most_ram = 0;
  /// Of the worst output.
  std::optional<double> least_snr_db;
  /// In percentage points; needs labels.
  std::optional<double> most_top1_drop;
};

/// A point of the front that was refined, guarded and run.
struct TuneTrial {
  size_t point = 0;
  /// Guards may make it larger than the point says.
  int64_t bytes = 0;
  /// Of the worst output, on all samples or on those not fitted to, whichever is lower.
  double snr_db = 0;
  std::optional<double> top1_drop;
};

struct Tuned {
  SensitivityTable table;
  std::vector<TunePoint> front;
  std::vector<TuneTrial> trials;
  /// The trial that meets the goal best, or else comes nearest.
  TuneTrial chosen;
  /// Empty if the goal is met; otherwise a clause that says how far off `chosen` is.
  std::string shortfall;
  /// What quantize() makes of the chosen point's recipe.
  Quantized result;

  const Recipe& recipe() const { return front[chosen.point].recipe; }
};

/// Chooses a precision for each op that the request's recipe quantizes. Throws without samples.
Tuned tune(const QuantizeRequest& request, const TuneGoal& goal, Progress& progress);

}  // namespace ql
