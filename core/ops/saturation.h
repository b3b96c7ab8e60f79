#pragma once

#include "core/model/model.h"
#include "core/numeric/affine.h"

namespace ql {

/// Beyond these ends, all inputs give an op the same 8-bit result. They are infinite for most ops.
Range values_told_apart(OpCode code);

/// Whether the op does nothing but cut its input to those ends.
bool only_clamps(OpCode code);

}  // namespace ql
