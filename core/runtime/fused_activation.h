#pragma once

#include "core/model/options.h"
#include "core/runtime/simd/bounds.h"
#include "core/runtime/value.h"

namespace ql {

using Activation = schema::ActivationFunctionType;

/// The activation in an op's options; NONE if they have no such field.
Activation fused_activation(const Options& options);

/// What it clamps to. TANH and SIGN_BIT clamp nothing, and most of LiteRT's kernels ignore them.
Bounds bounds_of(Activation activation);

/// Applies any activation in place, as the recurrent kernels do.
void activate(Activation activation, std::span<float> values);

}  // namespace ql
