#include "core/recipe/operations.h"

#include "core/support/text.h"

namespace ql {
namespace {

/// AI Edge Quantizer cuts scopes to this length, so a regex must not see more here.
constexpr size_t kMostScopeCharacters = 10'000;

std::string name_in_rules(OpCode code) {
  if (code == OpCode::TRANSPOSE_CONV) return "CONV_2D_TRANSPOSE";
  return code == OpCode::CUSTOM ? "CUSTOM_OP" : op_code_name(code);
}

std::string joined_names(const Subgraph& graph, const std::vector<TensorId>& tensors) {
  std::string names;
  for (const TensorId id : tensors) {
    if (id.valid() && !graph.tensors[id].name.empty()) (names += graph.tensors[id].name) += ';';
  }
  names.resize(std::min(names.size(), kMostScopeCharacters));
  return names;
}

}  // namespace

std::string operation_name(const Subgraph& graph, OpId op) {
  if (!op.valid()) return op == kInputOp ? "INPUT" : "OUTPUT";
  return name_in_rules(graph.ops[op].code);
}

std::optional<OpCode> operation_code(std::string_view operation) {
  for (const OpCode code : schema::EnumValuesBuiltinOperator()) {
    if (equal_ignoring_case(operation, name_in_rules(code)) ||
        equal_ignoring_case(operation, schema::EnumNameBuiltinOperator(code))) {
      return code;
    }
  }
  return std::nullopt;
}

std::optional<std::string> canonical_operation(std::string_view text) {
  for (const char* special : {"*", "INPUT", "OUTPUT"}) {
    if (equal_ignoring_case(text, special)) return special;
  }
  const std::optional<OpCode> code = operation_code(text);
  return code ? std::optional(name_in_rules(*code)) : std::nullopt;
}

std::string op_scope(const Subgraph& graph, OpId op) {
  if (!op.valid()) return joined_names(graph, op == kInputOp ? graph.inputs : graph.outputs);
  std::string scope = joined_names(graph, graph.ops[op].outputs);
  return scope.empty() ? joined_names(graph, graph.ops[op].inputs) : scope;
}

std::string site_label(const Subgraph& graph, OpId op) {
  if (op.valid()) return op_label(graph, op);
  return op == kInputOp ? "the model's input" : "the model's output";
}

}  // namespace ql
