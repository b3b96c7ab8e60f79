#pragma once

#include "core/model/tensor.h"
#include "core/plan/form.h"
#include "core/plan/prepared_model.h"

namespace ql {

/// A weight's values after undoing what its form does to the op's input.
Buffer transformed_weights(const PreparedModel& model, TensorRef weights, const WeightForm& form);

/// The scales and zero points of a weight per tensor or channel. Throws Error if a value is not
/// finite.
Quantization weight_parameters(const PreparedModel& model, TensorRef weights, DataType type,
                               const WeightForm& form);

/// The scales of the blocks that make up `values`. Each is exact in both float16, in which it is
/// stored, and bfloat16, in which XNNPACK keeps it. Throws Error if a value is not finite.
void block_scales(std::span<const float> values, DataType type, const WeightForm& form,
                  std::span<float> scales);

}  // namespace ql
