#include "core/numeric/half.h"

#include <QFloat16>
#include <algorithm>
#include <cstring>

namespace ql {
namespace {

constexpr size_t kHalvesAPiece = 512;

}  // namespace

float from_float16(uint16_t bits) { return std::bit_cast<qfloat16>(bits); }

uint16_t to_float16(float value) { return std::bit_cast<uint16_t>(qfloat16(value)); }

void from_float16s(const std::byte* halves, std::span<float> values) {
  qfloat16 piece[kHalvesAPiece];
  for (size_t first = 0; first < values.size(); first += kHalvesAPiece) {
    const size_t count = std::min(kHalvesAPiece, values.size() - first);
    std::memcpy(static_cast<void*>(piece), halves + 2 * first, 2 * count);
    qFloatFromFloat16(&values[first], piece, static_cast<qsizetype>(count));
  }
}

void to_float16s(std::span<const float> values, std::byte* halves) {
  qfloat16 piece[kHalvesAPiece];
  for (size_t first = 0; first < values.size(); first += kHalvesAPiece) {
    const size_t count = std::min(kHalvesAPiece, values.size() - first);
    qFloatToFloat16(piece, &values[first], static_cast<qsizetype>(count));
    std::memcpy(halves + 2 * first, piece, 2 * count);
  }
}

}  // namespace ql
