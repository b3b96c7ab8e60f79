#pragma once

#include "core/model/model.h"

namespace ql {

constexpr size_t kMostDimensions = 64;
constexpr int64_t kMostElements = int64_t{1} << 40;

/// Throws Error unless `model` keeps the promises that model.h makes of one read from a file.
void check_soundness(const Model& model);

}  // namespace ql
