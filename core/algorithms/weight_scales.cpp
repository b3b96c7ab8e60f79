#include "core/algorithms/weight_scales.h"

#include <cmath>

#include "core/algorithms/lazy_map.h"
#include "core/algorithms/octav.h"
#include "core/algorithms/oscar.h"
#include "core/algorithms/weight_recovery.h"
#include "core/numeric/half.h"
#include "core/plan/refinement.h"
#include "core/support/error.h"
#include "core/support/parallel.h"

namespace ql {
namespace {

/// The range given to a channel of zeros. With it, scales equal AI Edge Quantizer's.
constexpr float kLeastBound = 1e-9F;

[[noreturn]] void fail_not_finite() { fail("holds NaN or infinity, which cannot be quantized"); }

/// Calls `visit(channel, values)` for each channel, on several threads.
void for_each_channel(const Buffer& floats, Channels channels,
                      const std::function<void(int64_t, std::span<const float>)>& visit) {
  const auto size = static_cast<int64_t>(floats.size() / sizeof(float));
  const int64_t length = size / channels.count;
  const int64_t grain = (1 << 18) / length + 1;
  if (length == channels.run) {
    return parallel_for(channels.count, grain, [&](int64_t begin, int64_t end) {
      for_each_tile(floats, begin * length, end * length, length,
                    [&](int64_t first, std::span<float> tile) {
                      for (int64_t i = 0; i < std::ssize(tile); i += length)
                        visit((first + i) / length, tile.subspan(i, length));
                    });
    });
  }
  const std::vector<float> all = floats.read_all<float>();
  parallel_for(channels.count, grain, [&](int64_t begin, int64_t end) {
    std::vector<float> gathered(length);
    for (int64_t c = begin; c < end; ++c) {
      for (int64_t i = 0; i < length; ++i) {
        gathered[i] =
            all[(i / channels.run * channels.count + c) * channels.run + i % channels.run];
      }
      visit(c, gathered);
    }
  });
}

/// The scale that an algorithm which looks at all of a channel's values gives it.
float clipped_scale(std::span<const float> values, DataType type, const WeightForm& form,
                    std::span<const float> energies) {
  float low = 0;
  float high = 0;
  float magnitude = 0;
  accumulate_channels(values, 0, {1, std::ssize(values) + 1}, {&low, &high, &magnitude});
  if (!std::isfinite(magnitude)) fail_not_finite();
  const auto levels = static_cast<float>(grid_of(type).max);
  if (form.algorithm == Algorithm::kWeightRecovery) {
    const std::optional<float> scale = recovered_scale(values, weight_grid(type, true, true));
    if (!scale && !form.lenient) {
      fail("holds values that lie on no {} grid, so there are no integers to recover",
           describe(Form{type, form}));
    }
    return std::max(scale.value_or(Range{low, high}.magnitude() / levels), kLeastBound / levels);
  }
  if (form.algorithm == Algorithm::kOscar)
    return std::max(oscar_bound(values, energies, levels), kLeastBound) / levels;
  if (form.algorithm != Algorithm::kMse) {
    const float bound =
        std::min(Range{low, high}.magnitude(), octav_bound(values, type_bits(type)));
    return std::max(bound, kLeastBound) / levels;
  }
  double squares = 0;
  for (const float value : values) squares += double{value} * value;
  // AI Edge Quantizer's steps for a root mean square of 1.
  const double step = type == DataType::INT8 ? 0.05408 : 0.37755;
  return std::max(
      static_cast<float>(step * std::sqrt(squares / static_cast<double>(values.size()))),
      kLeastBound / levels);
}

/// For values that are multiples of `trained`, of which `widest` is the min/max scale: `trained` if
/// they fit, and else the scale near `widest` that moves them least.
float scale_after_training(std::span<const float> values, float trained, float widest, int levels) {
  // Moving the lowest integer up by one costs less than rounding all the others anew.
  const auto top = static_cast<float>(levels);
  if (widest * top < trained * (top + 1.5F)) return trained;
  const auto error_of = [&](float scale) {
    double sum = 0;
    double squares = 0;
    for (const float value : values) {
      const double error = value - scale * std::clamp(std::nearbyint(value / scale), -top, top);
      sum += error;
      squares += error * error;
    }
    // Inputs are mostly positive, so errors of one sign add up.
    return squares + sum * sum;
  };
  std::pair best = {error_of(trained), trained};
  for (int step = 0; step < 64; ++step) {
    const float scale = widest * (1 + static_cast<float>(step) / 256);
    best = std::min(best, {error_of(scale), scale});
  }
  return best.second;
}

}  // namespace

Grid weight_grid(DataType type, bool symmetric, bool whole_nibble) {
  if (type == DataType::INT4 && symmetric && !whole_nibble) return {-7, 7};
  return type == DataType::INT8 && symmetric ? Grid{-127, 127} : grid_of(type);
}

bool has_min_max_scales(Algorithm algorithm) {
  return algorithm == Algorithm::kMinMax || algorithm == Algorithm::kGptq;
}

float nearest_block_scale(float scale) {
  constexpr float kLeast = 0x1p-24F;
  constexpr float kLeastNormal = 0x1p-14F;
  constexpr float kMost = 65280;
  const auto bits = std::bit_cast<uint32_t>(std::clamp(scale, kLeast, kMost));
  const float rounded = from_bfloat16((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
  return rounded >= kLeastNormal ? rounded : from_float16(to_float16(rounded));
}

void transform_rows(std::span<float> rows, const TransformedForm& transform, TransformSide side) {
  if (transform.rotation > 0) hadamard_rotate(rows, transform.rotation);
  const std::vector<float>& factors = transform.factors;
  for (size_t start = 0; start < rows.size() && !factors.empty(); start += factors.size()) {
    for (size_t i = 0; i < factors.size(); ++i) {
      float& value = rows[start + i];
      value = side == TransformSide::kInput ? value * factors[i] : value / factors[i];
    }
  }
}

Buffer transformed_weights(const PreparedModel& model, TensorRef weights, const WeightForm& form) {
  Buffer values = model.values(weights);
  if (form.input == TransformedForm()) return values;
  const int64_t depth = model.model().tensor(weights).shape.back();
  return lazy_update(std::move(values), depth, [input = form.input](std::span<float> rows) {
    transform_rows(rows, input, TransformSide::kWeights);
  });
}

Quantization weight_parameters(const PreparedModel& model, TensorRef weights, DataType type,
                               const WeightForm& form) {
  if (form.refined) return form.refined->parameters;
  const Channels channels = channels_along(model.model().tensor(weights).shape, form.axis);
  Quantization result = {std::vector<float>(channels.count), std::vector<int64_t>(channels.count),
                         std::max(form.axis, 0)};
  if (has_min_max_scales(form.algorithm)) {
    const ChannelSummary& summary = model.summary(weights, form.axis);
    if (!summary.finite()) fail_not_finite();
    const Grid grid = grid_of(type);
    const float least =
        kLeastBound / static_cast<float>(form.symmetric ? grid.max : grid.max - grid.min);
    for (int64_t c = 0; c < channels.count; ++c) {
      const auto [scale, zero_point] =
          fit_range(summary.range(c), grid, form.symmetric, least, Arithmetic::kFloat);
      result.scales[c] = scale;
      result.zero_points[c] = zero_point;
    }
  } else {
    for_each_channel(transformed_weights(model, weights, form), channels,
                     [&](int64_t c, auto values) {
                       result.scales[c] = clipped_scale(values, type, form, form.energies);
                     });
  }
  if (!form.trained_scales.empty()) {
    for_each_channel(model.values(weights), channels, [&](int64_t c, auto values) {
      const float trained = form.trained_scales[c % form.trained_scales.size()];
      result.scales[c] = scale_after_training(values, trained, result.scales[c], grid_of(type).max);
    });
  }
  for (size_t c = 0; c < form.least_scales.size(); ++c) {
    result.scales[c] = std::max(result.scales[c], form.least_scales[c]);
  }
  return result;
}

void block_scales(std::span<const float> values, int64_t first, DataType type,
                  const WeightForm& form, std::span<float> scales) {
  block_magnitudes(values, form.block_size, scales.data());
  const auto levels = static_cast<float>(grid_of(type).max);
  for (size_t i = 0; i < scales.size(); ++i) {
    if (!std::isfinite(scales[i])) fail_not_finite();
    std::span<const float> energies = form.energies;
    if (!energies.empty())
      energies = energies.subspan((first + i * form.block_size) % energies.size(), form.block_size);
    scales[i] = nearest_block_scale(
        has_min_max_scales(form.algorithm)
            ? scales[i] / levels
            : clipped_scale(values.subspan(i * form.block_size, form.block_size), type, form,
                            energies));
  }
}

}  // namespace ql
