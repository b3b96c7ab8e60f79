#pragma once

#include "core/plan/form.h"
#include "core/plan/prepared_model.h"

namespace ql {

/// A constant in its final form. The buffers compute their bytes when they are read.
struct QuantizedConstant {
  Quantization parameters;
  Buffer data;
  /// For blockwise weights: float16, one a block.
  Buffer block_scales;
};

/// Throws Error, naming the tensor, for values that the form cannot hold; so may reading the
/// result.
QuantizedConstant quantize_constant(const PreparedModel& model, TensorRef constant,
                                    const Form& form);

}  // namespace ql
