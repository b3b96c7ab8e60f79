#pragma once

#include <cmath>
#include <functional>
#include <optional>

#include "core/model/connectivity.h"
#include "core/model/model.h"
#include "core/numeric/affine.h"

namespace ql {

constexpr Range kAllValues = {-HUGE_VALF, HUGE_VALF};

/// Beyond these ends, all inputs give an op the same 8-bit result. They are infinite for most ops.
Range values_told_apart(OpCode code);

/// Whether the op does nothing but cut its input to those ends.
bool only_clamps(OpCode code);

/// Which values of each tensor make a difference, worked out from the outputs back.
///
///   x [-485, 1054] -- SPLIT --+-- LOGISTIC     only [-6.5, 6.5] of x matters
///                             '-- TANH
class NeededValues {
 public:
  struct Facts {
    /// What a tensor's values stay within, if that is known.
    std::function<std::optional<Range>(TensorId)> range;
    /// Whether it has 8 bits.
    std::function<bool(TensorId)> is_coarse;
  };

  NeededValues(const Subgraph& graph, const Connectivity& links, Facts facts);

  /// Outside this, a value may as well be the nearest end. Ask for the results of a tensor's
  /// consumers first.
  Range find(TensorId tensor);
  /// Says that the tensor saturates at these ends in any case.
  void narrow(TensorId tensor, Range range) { needed_[tensor] = needed_[tensor].within(range); }

 private:
  Range needed_by(ConsumerOperand consumer) const;

  const Subgraph& graph_;
  const Connectivity& links_;
  Facts facts_;
  IdVector<TensorId, Range> needed_;
};

}  // namespace ql
