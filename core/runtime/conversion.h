#pragma once

#include "core/model/model.h"
#include "core/runtime/value.h"

// Between the values that a tensor stores and the real numbers that they stand for.

namespace ql {

struct IntegerRange {
  int64_t min = 0;
  int64_t max = 0;
};

/// What an integer type of up to 32 bits can hold. Throws Unsupported for any other type.
IntegerRange range_of(DataType type);

/// Whether its values stand for real numbers: it is floating-point or quantized.
bool holds_reals(const Tensor& tensor);

/// Dequantizes `stored` if `tensor` is quantized; any other value comes back as it is.
Value to_real(const Value& stored, const Tensor& tensor);

/// `value` as `tensor` stores it. Floats are quantized (halves away from zero, as in LiteRT's
/// reference kernels) or rounded to 16 bits where it says so; any other value must have its type.
Value to_stored(Value value, const Tensor& tensor);

/// A constant as it is stored, but dense and unpacked.
Value load_stored(const Model& model, TensorRef constant);
/// A constant's real numbers, however it is quantized; one that holds none comes as it is stored.
Value load_real(const Model& model, TensorRef constant);

/// The number zero in every element, as `tensor` stores it: the initial state of a variable.
Value stored_zeros(const Tensor& tensor, Shape shape);

/// `value` as the tensor holds it under its limit, if it has one.
Value limited(Value value, const Subgraph& graph, TensorId tensor);

}  // namespace ql
