#include "core/runtime/kernels/dynamic_range.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/runtime/simd/quantized.h"

namespace ql {

void round_to_dynamic_range(std::span<float> values, bool asymmetric) {
  float low = 0;
  float high = 0;
  for (const float x : values) {
    low = std::min(low, x);
    high = std::max(high, x);
  }
  const double step = asymmetric ? (double{high} - low) / 255 : std::max(high, -low) / 127.0;
  const auto scale = static_cast<float>(step);
  if (!std::isnormal(scale)) return;
  const auto zero_point = static_cast<float>(asymmetric ? std::round(-128 - low / step) : 0);
  std::vector<int8_t> levels(values.size());
  simd::quantize(values, scale, zero_point, asymmetric ? -128 : -127, 127, levels.data());
  simd::dequantize<int8_t>(levels, scale, zero_point, values.data());
}

}  // namespace ql
