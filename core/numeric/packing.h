#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

// 4-bit and 2-bit integers are packed over the flattened tensor, the first in the lowest bits.

namespace ql {

/// `packed` holds ceil(values.size() * bits / 8) bytes.
void pack_bits(std::span<const int8_t> values, int bits, std::span<std::byte> packed);
void unpack_bits(std::span<const std::byte> packed, int bits, bool is_signed,
                 std::span<int8_t> values);

}  // namespace ql
