#pragma once

#include <functional>
#include <optional>

#include "core/runtime/integer_layer.h"
#include "core/runtime/kernel.h"

// What all matrix-like ops share, in their float, dynamic-range and integer forms.

namespace ql {

class Layer {
 public:
  explicit Layer(Call& call);

  const LayerOperands& operands() const { return operands_; }
  /// Whether its input is quantized, so that it computes in integers.
  bool is_integer() const { return call_.input_tensor(operands_.input).is_quantized(); }

  /// The input of a float or dynamic-range op. If the weights are quantized, each `run` of values
  /// is rounded to the 8-bit levels of its own range, as LiteRT does before it multiplies.
  Value as_multiplied(const Value& input, int64_t run, bool asymmetric) const;
  Value float_weights() const;
  /// The bias of such an op; zeros if it has none.
  Value float_bias(int64_t channels) const;
  IntegerLayer integer_parameters(int64_t channels) const;

  /// Calls `use` with what `make` returns, which is made only once if the weights and the bias
  /// are constant.
  template <class Make, class Use>
  void with_prepared(Make make, Use use) const {
    if (call_.is_constant(operands_.weights) &&
        (!has_bias() || call_.is_constant(operands_.bias))) {
      use(call_.prepared(make));
    } else {
      use(make());
    }
  }

 private:
  bool has_bias() const { return call_.has_input(operands_.bias); }

  Call& call_;
  LayerOperands operands_;
};

/// Requantizes `sums` in place, and stores them from element `position` of `out` on.
void store_requantized(const IntegerLayer& layer, std::span<int64_t> sums, int64_t first_channel,
                       Value& out, int64_t position);

}  // namespace ql
