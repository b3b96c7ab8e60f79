#pragma once

#include "core/passes/rewrite.h"

namespace ql {

/// Ascending positions along an axis.
using Kept = std::vector<int32_t>;

/// The tensor that stores what an op reads as `operand`: that one, or the constant behind a
/// DEQUANTIZE. None unless its values are dense, in whole bytes, and can be changed for this op.
TensorRef sliceable_constant(Rewrite& rewrite, TensorRef operand);

/// Changes constants for one operand at a time, so that their other readers keep them. It adds
/// tensors and removes none, so ids keep their meaning.
class ConstantSlicer {
 public:
  explicit ConstantSlicer(Rewrite& rewrite) : rewrite_(rewrite) {}

  /// Keeps `last` of the last axis and, unless it is null, `first` of the first. The operand must
  /// have a sliceable_constant(). No data is read until the result's is.
  void slice(OpRef op, int operand, const Kept* first, const Kept& last);

  /// Gives an operand that is itself a constant other data.
  void replace(OpRef op, int operand, Buffer data);

 private:
  TensorRef own(OpRef op, int operand);

  Rewrite& rewrite_;
  /// How many readers of a shared constant have got a copy.
  std::map<TensorRef, size_t> departed_;
  std::set<TensorRef> owned_;
};

}  // namespace ql
