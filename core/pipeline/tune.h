#pragma once

#include "core/passes/pass.h"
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
  /// Whether dead channels may be removed first; see Tuned::model.
  bool prune = false;
  /// Sizes are those of the file that is written with these.
  ExportOptions exporting = {};
};

/// A point of the front that was refined, guarded and run.
struct TuneTrial {
  size_t point = 0;
  /// Guards may make it larger than the point says.
  int64_t bytes = 0;
  /// Of the worst output, on all samples or on those not fitted to, whichever is lower.
  double snr_db = 0;
  std::optional<double> top1_drop;
  int64_t ram_bytes = 0;
};

struct Tuned {
  /// What `result` was made from: the request's model, or that without its dead channels. In that
  /// case every recipe says `prune_channels`, and `pruning` has the pass's notes.
  std::shared_ptr<const PreparedModel> model;
  std::vector<PassNote> pruning;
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
