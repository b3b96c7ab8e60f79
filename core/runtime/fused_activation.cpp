#include "core/runtime/fused_activation.h"

#include <cmath>

#include "core/runtime/simd/elementwise.h"

namespace ql {

Activation fused_activation(const Options& options) {
  constexpr std::string_view kField = "fused_activation_function";
  return options.has(kField) ? options.choice<Activation>(kField) : Activation::NONE;
}

Bounds bounds_of(Activation activation) {
  switch (activation) {
    case Activation::RELU: return {.low = 0};
    case Activation::RELU_N1_TO_1: return {-1, 1};
    case Activation::RELU6: return {0, 6};
    default: return {};
  }
}

void activate(Activation activation, std::span<float> values) {
  if (activation == Activation::TANH) {
    simd::map(simd::Unary::kTanh, values, values.data());
  } else if (activation == Activation::SIGN_BIT) {
    for (float& x : values) x = std::signbit(x) ? 1 : 0;
  } else if (activation != Activation::NONE) {
    simd::clamp(values, bounds_of(activation), values.data());
  }
}

}  // namespace ql
