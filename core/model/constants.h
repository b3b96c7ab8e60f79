#pragma once

#include <span>

#include "core/model/model.h"

// The values of constant tensors, whatever form they are stored in. All of these throw Error when
// the stored form is inconsistent.

namespace ql {

/// A constant's bytes in its own type and in dense row-major order, even if it is stored sparse.
Buffer dense_data(const Model& model, TensorRef constant);

/// A constant as dense float32: widened from other number types, and dequantized if it is
/// quantized per tensor, channel or block. Only the range that is read is computed.
Buffer real_data(const Model& model, TensorRef constant);

/// `out.size()` elements of any real number type as floats, without applying any scale.
void widen_to_float(DataType type, std::span<const std::byte> stored, std::span<float> out);

}  // namespace ql
