#pragma once

#include <span>

#include "core/model/model.h"

// Scales below these abort or overflow a kernel, or make XNNPACK reject the op. They are also finer
// than the rounding that the op's operands have been through, so widening a scale to them loses
// nothing.

namespace ql {

/// Small enough for any real tensor, and large enough that its products are normal floats.
constexpr float kLeastScale = 1e-15F;

/// `inputs` are the scales of the op's data operands.
float least_output_scale(const Op& op, DataType type, std::span<const float> inputs);

/// `output` is the scale of the op's result.
float least_input_scale(const Op& op, DataType type, float output);

/// The finest scale of one channel's weights at which its bias and its sums fit the accumulator.
/// `magnitude` is the sum of the weights' absolute values.
double least_weight_scale(double bias, double magnitude, DataType input_type, double input_scale);

}  // namespace ql
