#pragma once

#include <array>
#include <string_view>

#include "core/model/model.h"

namespace ql {

struct FileShare {
  /// "weights", "parameters", "names" or "rest".
  std::string_view key;
  std::string_view title;
  uint64_t bytes = 0;
};

/// Splits the `file_bytes` of a model's file into constants, their and the activations' scales and
/// zero points, tensors' names, and the rest: ops, shapes, padding, metadata and attached files.
std::array<FileShare, 4> file_shares(const Model& model, uint64_t file_bytes);

}  // namespace ql
