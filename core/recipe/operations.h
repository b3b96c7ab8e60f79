#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/model/model.h"
#include "core/recipe/recipe.h"

// How a recipe names ops. Every `op` here may be kInputOp or kOutputOp.

namespace ql {

/// An op's type in a rule: its LiteRT name, except CONV_2D_TRANSPOSE and CUSTOM_OP.
std::string operation_name(const Subgraph& graph, OpId op);

/// The spelling of operation_name() for a name in any letter case, or for "*", "INPUT", "OUTPUT",
/// "TRANSPOSE_CONV" and "CUSTOM"; nothing for any other text.
std::optional<std::string> canonical_operation(std::string_view text);

/// The builtin op that a canonical operation stands for; nothing for "*", "INPUT" and "OUTPUT".
std::optional<OpCode> operation_code(std::string_view operation);

/// What a rule's regex is searched in: the op's output names, each followed by ';'. An op without
/// a named output uses its input names.
std::string op_scope(const Subgraph& graph, OpId op);

/// op_label(), or "the model's input" and "the model's output".
std::string site_label(const Subgraph& graph, OpId op);

}  // namespace ql
