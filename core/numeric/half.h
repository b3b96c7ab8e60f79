#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

namespace ql {

/// IEEE binary16, held as its bits. Narrowing rounds to the nearest even value.
float from_float16(uint16_t bits);
uint16_t to_float16(float value);
/// The same for many, on the processor's vector instructions. The halves need not be aligned.
void from_float16s(const std::byte* halves, std::span<float> values);
void to_float16s(std::span<const float> values, std::byte* halves);

inline float from_bfloat16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

}  // namespace ql
