#pragma once

#include <optional>

#include "core/model/model.h"
#include "core/runtime/fixed_point.h"
#include "core/runtime/simd/quantized.h"
#include "core/runtime/value.h"

namespace ql {

/// Where a matrix-like op has its operands.
struct LayerOperands {
  int input = 0;
  int weights = 1;
  /// -1 for an op that takes none.
  int bias = 2;
  /// The axis of the weights that runs along the output's channels; negative from the end.
  int channel_axis = 0;
};

/// Nothing for an op that is not a convolution, a dense layer or a matrix product.
std::optional<LayerOperands> layer_operands(const Op& op);

/// How a sum is multiplied by input scale * weight scale / output scale. LiteRT's reference
/// kernels differ in this, and each op here does as its counterpart there.
enum class Rounding {
  kExact,            ///< In double precision: dense layers.
  kFixedPoint,       ///< By a 31-bit significand, rounded after the product and after the shift.
  kShortFixedPoint,  ///< A 64-bit sum by a 15-bit significand, rounded once.
};

/// The parameters of a matrix-like op that computes in integers, checked and spelled out for each
/// output channel. The sum over K pairs of (a - za) * (w - zw) is computed as
///
///     sum(a * w) - zw * sum(a) - za * sum(w) + K * za * zw
class IntegerLayer {
 public:
  /// `bias` is as stored, or no value. Throws if a type or a count of scales does not fit.
  IntegerLayer(const Subgraph& subgraph, const Op& op, int64_t channels, const Value& bias);

  int32_t input_zero_point() const { return input_zero_point_; }
  std::span<const int32_t> weight_zero_points() const { return weight_zero_points_.as<int32_t>(); }
  bool has_weight_zero_points() const { return has_weight_zero_points_; }
  int64_t bias(int64_t channel) const { return bias_[channel]; }
  double multiplier(int64_t channel) const { return multipliers_[channel]; }
  /// multiplier = significand * 2^(exponent - 31).
  int32_t significand(int64_t channel) const { return fixed(channel).significand; }
  int32_t exponent(int64_t channel) const { return fixed(channel).exponent; }
  Rounding rounding() const { return rounding_; }
  /// 32 or 64. A sum that does not fit wraps around, as it does in LiteRT.
  int accumulator_bits() const { return accumulator_bits_; }
  /// Whether every operand has at most 8 bits, so that vector code can do all of the work.
  bool is_narrow() const { return narrow_; }

  /// The terms that do not depend on the input: bias - za * sum(w) + K * za * zw.
  int64_t constant_terms(int64_t channel, int64_t weight_sum, int64_t depth) const;

  /// Turns the whole sums of consecutive channels into what the output stores, after the fused
  /// activation.
  void requantize(std::span<int64_t> sums, int64_t first_channel) const;
  /// The same for vector code: all but where the sums are and where they go.
  simd::Requantization requantization(int64_t first_channel) const;

 private:
  FixedMultiplier fixed(int64_t channel) const;
  void set_multipliers(const Op& op, const Tensor& input, const Tensor& weights,
                       const Tensor& output);

  int32_t input_zero_point_ = 0;
  bool has_weight_zero_points_ = false;
  Value weight_zero_points_;
  std::vector<int64_t> bias_;
  std::vector<double> multipliers_;
  /// No values for kExact, which does not read them.
  Value significands_;
  Value exponents_;
  Rounding rounding_ = Rounding::kFixedPoint;
  int accumulator_bits_ = 32;
  bool narrow_ = true;
  DataType output_type_ = DataType::INT8;
  int32_t output_zero_point_ = 0;
  int32_t low_ = 0;
  int32_t high_ = 0;
};

}  // namespace ql
