#pragma once

#include "core/runtime/kernels/recurrent.h"

namespace ql {

/// In the order of an LSTM's operands and of its first four intermediates.
enum LstmGate { kInputGate, kForgetGate, kCellGate, kOutputGate };
constexpr std::array kLstmGates{kInputGate, kForgetGate, kCellGate, kOutputGate};
/// The intermediate that holds the output before its projection.
constexpr int kLstmHidden = 4;

/// Where one direction of an LSTM has its operands, and its sizes. -1 is an operand it cannot have.
class LstmLayout {
 public:
  LstmLayout(Call& call, bool backward);

  int input_weights(LstmGate gate) const { return first_ + gate; }
  int recurrent_weights(LstmGate gate) const { return first_ + 4 + gate; }
  int peephole(LstmGate gate) const {
    return gate == kCellGate ? -1 : first_ + 8 + std::min<int>(gate, 2);
  }
  int bias(LstmGate gate) const { return first_ + 11 + gate; }
  int projection_weights() const { return first_ + 15; }
  int projection_bias() const { return first_ + 16; }
  int output_state() const { return both_ways_ ? 35 + 2 * backward_ : 18; }
  int cell_state() const { return output_state() + 1; }
  int layer_norm(LstmGate gate) const { return both_ways_ ? -1 : 20 + gate; }
  int extra_weights(LstmGate gate) const { return 40 + 4 * backward_ + gate; }

  int32_t cells = 0;
  int32_t outputs = 0;
  /// Whether the input gate is one minus the forget gate, and has no operands.
  bool coupled = false;

 private:
  bool both_ways_;
  bool backward_;
  int first_;
};

/// LiteRT's form with int8 activations and weights, and an int16 cell state and gates.
std::unique_ptr<Cell> make_integer_lstm(Call& call, const CellShape& shape);

}  // namespace ql
