#pragma once

#include "core/pipeline/tune_options.h"

namespace ql {

/// One way to quantize the model.
struct TunePoint {
  /// The request's recipe, and a rule for each op that gets something else.
  Recipe recipe;
  /// For each row of the table, its option.
  std::vector<uint8_t> choices;
  /// The whole file's size, and what activation_memory() counts.
  int64_t bytes = 0;
  int64_t ram_bytes = 0;
  /// From the sum of the ops' noise.
  double foretold_snr_db = 0;
};

/// Of the assignments that fit into `most_ram`, those that no other beats in both size and foretold
/// error, from the smallest up. They lie densest just below `focus_bytes`. Either may be 0 for
/// none. If nothing fits, the assignment with the least RAM is the only point.
std::vector<TunePoint> size_error_front(const QuantizeRequest& request,
                                        const SensitivityTable& table, int64_t most_ram,
                                        int64_t focus_bytes, Progress& progress,
                                        const ExportOptions& exporting = {});

}  // namespace ql
