#pragma once

#include <optional>
#include <vector>

#include "core/model/model.h"

namespace ql {

/// Whether two tensors would hold the same values if they had the same buffer.
bool stored_alike(const Tensor& a, const Tensor& b);

/// What TRANSPOSE, RESHAPE, SQUEEZE and EXPAND_DIMS do to their first operand.
struct Rearrangement {
  Shape from;
  Shape to;
  /// For each axis of `to`, its axis in `from`. Empty if the elements keep their order.
  std::vector<int32_t> permutation;

  /// Nothing for other ops, and for one whose second operand is computed or does not fit.
  static std::optional<Rearrangement> of(const Model& model, OpRef op);

  /// Dense elements of `type` in their new order. A permuted buffer is computed when it is first
  /// read, and then held.
  Buffer apply(Buffer data, DataType type) const;

  /// Where an axis ends up; nothing if it is split or joined with another.
  std::optional<int32_t> axis_after(int32_t axis) const;

  /// `parameters` with their axis moved; nothing if they cannot describe the result.
  std::optional<Quantization> parameters_after(Quantization parameters) const;

  bool operator==(const Rearrangement&) const = default;
};

}  // namespace ql
