#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ql {

/// The positions of the `count` largest values; equal ones stay in order and NaN comes last.
template <class T>
std::vector<int64_t> largest_first(std::span<const T> values, int64_t count);

}  // namespace ql
