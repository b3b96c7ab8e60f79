#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/data/samples.h"

// What a model's TFLITE_METADATA and attached files say of its data. Damaged metadata says nothing.

namespace ql {

struct InputMetadata {
  std::optional<ImageOptions> normalisation;
  std::optional<int> sample_rate;
};

/// Of the subgraph's first input.
InputMetadata input_metadata(const Model& model, SubgraphId subgraph);

/// The lines of each attached text file, one of which may be the list of class names.
std::vector<std::vector<std::string>> attached_lists(const Model& model);

}  // namespace ql
