#pragma once

#include <optional>
#include <string>

#include "core/ops/op_table.h"
#include "core/recipe/recipe.h"

// Which schemes an op can take. Each function answers with the obstacle as a clause, such as
// "LiteRT has no int16 kernel for HARD_SWISH", or with nothing when there is none.

namespace ql {

/// What is wrong with a scheme whatever op it is for.
std::optional<std::string> scheme_problem(const Scheme& scheme);

/// Why no op of this type can take the scheme. `code` is empty for INPUT and OUTPUT.
std::optional<std::string> why_unsupported(std::optional<OpCode> code, const Scheme& scheme,
                                           Target target);

/// Why this op cannot take the scheme, minding its shapes too. `op` may be kInputOp or kOutputOp.
std::optional<std::string> why_unsupported(const Subgraph& graph, OpId op, const Scheme& scheme,
                                           Target target);

/// The kernel that a static or dynamic scheme needs of an op; none if no op has such a kernel.
Kernels kernel_for(const OpTraits& traits, const Scheme& scheme);

}  // namespace ql
