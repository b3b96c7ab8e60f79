#include "core/numeric/half.h"

#include <QFloat16>

namespace ql {

float from_float16(uint16_t bits) { return std::bit_cast<qfloat16>(bits); }

uint16_t to_float16(float value) { return std::bit_cast<uint16_t>(qfloat16(value)); }

}  // namespace ql
