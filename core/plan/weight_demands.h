#pragma once

#include "core/plan/planning.h"

namespace ql {

/// What an op with weights asks of its operands.
struct WeightDemands {
  /// Unchanged where the weights came quantized or are computed at run time.
  Demand weights;
  Demand bias;
  /// What a float input must go through first. For EMBEDDING_LOOKUP, what its result comes in.
  TransformedForm transform;
  /// A static op's result may not have a finer scale, or rescaling the sum would overflow.
  float least_output_scale = 0;
};

/// How a scheme stores these weights of an op, before any guard or refinement.
Form weight_form(const Op& op, const Tensor& weights, const Scheme& scheme);

/// `input` is the form of a static op's input, and `runtime_weights` that of weights that are not
/// constant.
WeightDemands demand_weights(Planning& planning, OpId id, const Form& input,
                             const Form& runtime_weights);

}  // namespace ql
