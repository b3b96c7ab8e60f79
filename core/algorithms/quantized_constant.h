#pragma once

#include "core/plan/refinement.h"

namespace ql {

/// Throws Error, naming the tensor, for values that the form cannot hold; so may reading the
/// result.
QuantizedConstant quantize_constant(const PreparedModel& model, TensorRef constant,
                                    const Form& form);

}  // namespace ql
