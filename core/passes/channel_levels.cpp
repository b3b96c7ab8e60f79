#include "core/passes/channel_levels.h"

#include <algorithm>

#include "core/runtime/conversion.h"
#include "core/runtime/fused_activation.h"

namespace ql {

ChannelLevel ChannelLevel::plus(const ChannelLevel& other) const {
  return {low + other.low, high + other.high, std::hypot(size, other.size)};
}

ChannelLevel ChannelLevel::times(const ChannelLevel& other) const {
  const auto product = [](double a, double b) { return a == 0 || b == 0 ? 0 : a * b; };
  const auto [least, most] = std::minmax({product(low, other.low), product(low, other.high),
                                          product(high, other.low), product(high, other.high)});
  return {least, most, size * other.size};
}

ChannelLevel ChannelLevel::or_else(const ChannelLevel& other) const {
  return {std::min(low, other.low), std::max(high, other.high), std::max(size, other.size)};
}

ChannelLevel ChannelLevel::clamped(double least, double most) const {
  const double from = std::clamp(low, least, most);
  const double to = std::clamp(high, least, most);
  return from == to ? exactly(from) : ChannelLevel{from, to, std::min(size, std::max(-from, to))};
}

ChannelLevel ChannelLevel::written(const Op& op, const Tensor& result, double slack) const {
  const Bounds bounds = bounds_of(fused_activation(op.options));
  // Sums that overflow say nothing.
  const bool sound = low <= high && low < HUGE_VAL && high > -HUGE_VAL && std::isfinite(size);
  const ChannelLevel real = (sound ? *this : ChannelLevel()).clamped(bounds.low, bounds.high);
  if (!result.is_quantized()) return real;
  const double scale = result.quantization.scales[0];
  const int64_t zero = result.quantization.zero_points[0];
  const auto [least, most] = range_of(result.type);
  return ChannelLevel{std::round(real.low / scale - slack) * scale,
                      std::round(real.high / scale + slack) * scale, std::max(real.size, scale)}
      .clamped(static_cast<double>(least - zero) * scale, static_cast<double>(most - zero) * scale);
}

std::optional<ChannelLevel> mapped_level(const Op& op, const ChannelLevel& input) {
  using enum schema::BuiltinOperator;
  const auto rising = [&](const auto& curve) {
    return ChannelLevel{curve(input.low), curve(input.high), curve(input.size)};
  };
  switch (op.code) {
    case QUANTIZE:
    case DEQUANTIZE: return input;
    case RELU: return input.clamped(0, HUGE_VAL);
    case RELU6: return input.clamped(0, 6);
    case RELU_0_TO_1: return input.clamped(0, 1);
    case RELU_N1_TO_1: return input.clamped(-1, 1);
    case LOGISTIC: return rising([](double x) { return 1 / (1 + std::exp(-x)); });
    case TANH: return rising([](double x) { return std::tanh(x); });
    case HARD_SWISH:
      return input.times(
          input.plus(ChannelLevel::exactly(3)).clamped(0, 6).times(ChannelLevel::exactly(1.0 / 6)));
    case LEAKY_RELU:
      return input.clamped(0, HUGE_VAL)
          .plus(input.clamped(-HUGE_VAL, 0).times(ChannelLevel::exactly(op.options.real("alpha"))));
    default: return {};
  }
}

}  // namespace ql
