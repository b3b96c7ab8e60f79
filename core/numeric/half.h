#pragma once

#include <bit>
#include <cstdint>

namespace ql {

/// IEEE binary16, held as its bits. Narrowing rounds to the nearest even value.
float from_float16(uint16_t bits);
uint16_t to_float16(float value);

inline float from_bfloat16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

}  // namespace ql
