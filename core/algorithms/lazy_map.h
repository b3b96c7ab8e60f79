#pragma once

#include <functional>
#include <span>

#include "core/model/buffer.h"

namespace ql {

/// The smallest stretch of a constant that can be converted alone, before and after.
struct Packet {
  int64_t elements = 1;
  int64_t bytes = 1;
};

/// Converts the floats from element `first` on, which it may change, into `out`.
using Conversion = std::function<void(int64_t first, std::span<float> values, std::byte* out)>;

/// A buffer of `size` bytes that converts just the packets of `floats` that are read. Only the
/// last packet may be short.
Buffer lazy_map(Buffer floats, Packet packet, uint64_t size, Conversion convert);

/// `floats` after `update` has changed them, which it does to any whole rows of `row` elements.
Buffer lazy_update(Buffer floats, int64_t row, std::function<void(std::span<float> rows)> update);

}  // namespace ql
