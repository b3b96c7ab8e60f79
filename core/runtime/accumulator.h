#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/runtime/integer_layer.h"

// What goes on in the accumulator of a dense layer, a convolution or a matrix product that
// computes in integers; for showing, not for running. See IntegerLayer for the formula.

namespace ql {

struct AccumulatorTerms {
  struct Channel {
    /// zw, the factor of sum(a).
    int32_t weight_zero_point = 0;
    /// The three terms that are folded into one constant: the bias, -za * sum(w) and K * za * zw.
    int64_t bias = 0;
    int64_t input_zero_point_term = 0;
    int64_t zero_points_term = 0;
    /// From the sum to the output's steps, and its fixed-point form significand * 2^(exponent -
    /// 31).
    double multiplier = 0;
    int32_t significand = 0;
    int32_t exponent = 0;
    /// The largest magnitude that any input can give the sum.
    double worst_sum = 0;
  };

  /// K. In a transposed convolution it counts the whole filter, of which an output uses a part.
  int64_t depth = 0;
  int32_t input_zero_point = 0;
  int bits = 32;
  Rounding rounding = Rounding::kFixedPoint;
  /// With weights that are computed or come in a batch, `worst_sum` holds for any weights, and
  /// `input_zero_point_term` is not known and is zero.
  bool has_fixed_weights = true;
  std::vector<Channel> channels;

  /// How often the worst sum could double and still fit; negative if it can overflow.
  double headroom_bits() const;
};

/// Nothing if the op is not of that kind. Throws if it is malformed. Reads its weights.
std::optional<AccumulatorTerms> accumulator_terms(const Model& model, OpRef op);

/// If it is an integer op in a form that we run but LiteRT does not, which form, as a clause.
std::optional<std::string> form_that_litert_lacks(const Model& model, OpRef op);

}  // namespace ql
