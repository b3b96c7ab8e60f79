#pragma once

#include "core/model/tensor.h"
#include "core/plan/form.h"
#include "core/plan/prepared_model.h"

namespace ql {

/// Kernels need symmetric int8 weights to stay off -128, and the built-in dynamic FULLY_CONNECTED
/// reads an int4 -8 as +8. `whole_nibble` allows -8 all the same: in blocks, which another kernel
/// reads, and in recovered integers, which are not ours to change.
Grid weight_grid(DataType type, bool symmetric, bool whole_nibble = false);

/// Whether the algorithm's scales are those that just cover the weights.
bool has_min_max_scales(Algorithm algorithm);

/// The nearest scale that is exact in both float16, in which a block's is stored, and bfloat16, in
/// which XNNPACK keeps it.
float nearest_block_scale(float scale);

enum class TransformSide { kInput, kWeights };

/// Does to whole rows what `transform` does to an op's input, or what undoes that in its weights.
void transform_rows(std::span<float> rows, const TransformedForm& transform, TransformSide side);

/// A weight's values after undoing what its form does to the op's input.
Buffer transformed_weights(const PreparedModel& model, TensorRef weights, const WeightForm& form);

/// The scales and zero points of a weight per tensor or channel. Throws Error if a value is not
/// finite.
Quantization weight_parameters(const PreparedModel& model, TensorRef weights, DataType type,
                               const WeightForm& form);

/// The scales of the blocks that make up `values`, which start at element `first` of their tensor.
/// Throws Error if a value is not finite.
void block_scales(std::span<const float> values, int64_t first, DataType type,
                  const WeightForm& form, std::span<float> scales);

}  // namespace ql
