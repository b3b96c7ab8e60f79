#pragma once

#include <span>

#include "core/model/buffer.h"
#include "core/model/tensor.h"

namespace ql {

/// Spreads the `stored` values of a sparse tensor into dense row-major order, with zeros between.
/// Throws Error if the tensor's index structure does not fit its shape or its values.
Bytes densify(const Tensor& tensor, std::span<const std::byte> stored);

}  // namespace ql
