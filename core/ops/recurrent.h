#pragma once

#include <optional>
#include <string>

#include "core/ops/kernel_limits.h"

// The operands of the recurrent ops that are in the op table, and the forms of them that LiteRT's
// integer kernels get right.

namespace ql {

/// Positions among the operands of LSTM and UNIDIRECTIONAL_SEQUENCE_LSTM. A run of four is for the
/// input, forget, cell and output gate; the three peepholes leave out the cell gate.
struct LstmOperands {
  static constexpr int kGates = 4;
  static constexpr int kInputWeights = 1;
  static constexpr int kRecurrentWeights = 5;
  static constexpr int kPeepholes = 9;
  static constexpr int kBiases = 12;
  static constexpr int kProjection = 16;
  static constexpr int kProjectionBias = 17;
  static constexpr int kOutputState = 18;
  static constexpr int kCellState = 19;
  static constexpr int kNorms = 20;

  /// Values inside the op: each gate's sum before it is normalised, then these. The integer kernel
  /// takes the parameters of all but the last from the op's intermediates.
  static constexpr int kInnerHidden = 4;
  static constexpr int kInnerCell = 5;

  /// The cell state's scale is a power of two in this range: the kernel has a tanh for no other.
  static constexpr float kFinestCellScale = 0x1p-15F;
  static constexpr float kCoarsestCellScale = 0x1p-9F;
  /// The scale of a normalised gate, before its coefficients.
  static constexpr float kNormalisedScale = 0x1p-10F;

  static bool has_norms(const Op& op) { return op.input(kNorms + 1).valid(); }
};

/// Positions among the operands of SVDF, and of the RNN ops, whose second weights are recurrent.
struct SvdfOperands {
  static constexpr int kFeatureWeights = 1;
  static constexpr int kTimeWeights = 2;
  static constexpr int kBias = 3;
  static constexpr int kState = 4;
};

bool is_lstm(OpCode code);

/// The role of an operand of a recurrent op that is in the table.
Role recurrent_role(OpCode code, int operand);

/// Why an integer or dynamic-range kernel would refuse such an op or get it wrong, as a clause.
/// It reads shapes and options only.
std::optional<std::string> recurrent_limit(const Subgraph& graph, const Op& op, Kernels kernel,
                                           Target target);

}  // namespace ql
