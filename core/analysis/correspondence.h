#pragma once

#include <vector>

#include "core/runtime/program.h"

namespace ql {

/// Which ops and tensors of a quantized model are which of the model that it was made from.
///
/// A model that we made, and still have in memory, says so itself. In any other, an op's
/// counterpart is one of the same type that reads the counterparts of its operands; names, then
/// weights, decide between several, and a unique name carries the match past what was rewritten.
/// The result of an inserted QUANTIZE or DEQUANTIZE stands for the same tensor as its operand.
class Correspondence {
 public:
  /// One subgraph of the quantized model. Ids that have no counterpart are invalid.
  struct Graph {
    SubgraphId reference;
    IdVector<OpId, OpId> ops;
    IdVector<TensorId, TensorId> tensors;
    /// For each input and output of the reference, its position here.
    std::vector<size_t> inputs;
    std::vector<size_t> outputs;
  };

  Correspondence(const Program& reference, const Program& quantized);

  const Graph& operator[](SubgraphId quantized) const { return graphs_[quantized]; }
  /// The quantized model's subgraph for one of the reference's signatures. Throws with the cause
  /// if there is none with the same inputs and outputs.
  SubgraphId entry_for(SubgraphId reference) const;

 private:
  IdVector<SubgraphId, Graph> graphs_;
  IdVector<SubgraphId, SubgraphId> entries_;
  IdVector<SubgraphId, std::string> refusals_;
};

}  // namespace ql
