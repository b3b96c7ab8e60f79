#pragma once

#include "core/analysis/comparison.h"

namespace ql {

/// Gathers what a comparison says of one output, sample by sample.
class OutputTally {
 public:
  struct Place {
    int64_t sample = 0;
    /// In its sequence; -1 for an independent sample.
    int64_t step = -1;
  };

  /// Both are floats, as RoleView shows them.
  void add(Place place, RoleKind role, const Value& expected, const Value& actual);
  void operator+=(const OutputTally& more);

  /// All but what names the output.
  OutputComparison result() const;

 private:
  struct Entry {
    Place place;
    Deviation deviation;
    std::optional<Detections::Counts> found;
  };

  std::vector<Entry> entries_;
};

}  // namespace ql
