#pragma once

#include <filesystem>
#include <vector>

#include "core/calibration/statistics.h"
#include "core/model/model.h"

// Statistics on disk; docs/calibration.md has the format. `model` must have come from a file,
// whose hash ties the two together.

namespace ql {

void save_statistics(const Model& model, const Statistics& statistics,
                     const std::filesystem::path& path);

/// Reads each file, ours or AEQ's saved calibration results, and merges them in order. Throws
/// FileError if one is damaged, is of a newer version or is for another model.
Statistics load_statistics(const Model& model, const std::vector<std::filesystem::path>& paths);

}  // namespace ql
