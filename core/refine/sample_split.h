#pragma once

#include "core/data/samples.h"
#include "core/support/progress.h"

namespace ql {

/// The samples that refinement uses: as many as the model's size affords, evenly spread.
struct SampleSplit {
  Samples fitting;
  /// Set aside to judge by. They are the fitting samples if there are too few to spare any.
  Samples checking;
};

SampleSplit split_samples(const Model& model, const Samples& samples);

/// The real inputs of those samples that are for `subgraph`, with what is fed back filled in.
std::vector<std::vector<Value>> inputs_for(const Model& model, SubgraphId subgraph,
                                           const Samples& samples, const Progress& progress);

}  // namespace ql
