#pragma once

#include "core/runtime/kernel.h"

namespace ql {

/// An associative way to make one number of two. On booleans, kMin is "and" and kMax is "or".
enum class Fold { kSum, kProduct, kMin, kMax };

/// What folding nothing gives for values of `type`, widened (see numbers.h), in each element.
Value fold_identity(Fold fold, DataType type, const Shape& shape);

/// Folds `count` widened values from `source` on into as many of `totals` from `target` on.
void fold_into(Fold fold, const Value& values, int64_t source, Value& totals, int64_t target,
               int64_t count);

/// The axes that an op's second input names for reducing its first.
struct ReducedAxes {
  /// The input's shape with ones for them.
  Shape kept;
  /// With or without those ones, as the op's options say.
  Shape output;
  /// How many elements make one result.
  int64_t count = 1;

  explicit ReducedAxes(Call& call);
};

}  // namespace ql
