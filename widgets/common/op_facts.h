#pragma once

#include <QString>
#include <array>

#include "core/model/model.h"

// What the window says about an op beyond what the file holds. All of it copes with ops whose
// operands are missing or have the wrong shapes.

namespace ql::ui {

enum class OpKind : uint8_t {
  kOther,
  kShape,
  kArithmetic,
  kActivation,
  kPooling,
  kConversion,
  kLayer
};
inline constexpr std::array kOpKindNames = {
    "other",      "shape and movement", "arithmetic", "activation", "pooling and reduction",
    "conversion", "layer with weights"};

OpKind kind_of(OpCode code);

/// "weights", "bias", "shape"; "input 1" where the operand has no name of its own.
QString operand_name(const Subgraph& subgraph, OpId op, int operand);

/// How many products go into one output value of a convolution or matrix product; otherwise 0.
int64_t products_per_output(const Subgraph& subgraph, const Op& op);
double multiply_accumulates(const Subgraph& subgraph, const Op& op);

}  // namespace ql::ui
