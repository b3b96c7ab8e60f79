#include "core/model/model.h"

#include <fmt/format.h>

#include "core/schema/reflection.h"
#include "core/support/input_file.h"

namespace ql {
namespace {

bool names_subgraphs(std::string_view field) {
  return field.ends_with("subgraph_index") || field.ends_with("subgraph_indices") ||
         field == "subgraph" || field == "called_computations";
}

}  // namespace

std::string Op::type_name() const {
  return code == OpCode::CUSTOM && !custom_code.empty() ? custom_code : op_code_name(code);
}

std::vector<SubgraphId> Op::called_subgraphs() const {
  if (options.empty()) return {};
  std::vector<int> slots;
  for (const reflection::Field* field : *options.table()->fields()) {
    if (names_subgraphs(field->name()->string_view())) slots.push_back(field->id());
  }
  std::ranges::sort(slots);
  std::vector<SubgraphId> called;
  for (const int slot : slots) {
    const Options::Value& value = options.values()[slot];
    if (const auto* one = std::get_if<int64_t>(&value)) called.emplace_back(*one);
    if (const auto* many = std::get_if<std::vector<int64_t>>(&value)) {
      for (const int64_t index : *many) called.emplace_back(index);
    }
  }
  return called;
}

std::filesystem::path Model::path() const { return file ? file->path() : std::filesystem::path(); }

std::string op_code_name(OpCode code) {
  const std::string name = schema::EnumNameBuiltinOperator(code);
  return name.empty() ? fmt::format("OP_{}", static_cast<int>(code)) : name;
}

std::string op_label(const Subgraph& subgraph, OpId op) {
  return fmt::format("{} #{}", subgraph.ops[op].type_name(), op.value);
}

std::string tensor_label(const Subgraph& subgraph, TensorId tensor) {
  const std::string& name = subgraph.tensors[tensor].name;
  if (name.empty()) return fmt::format("tensor #{}", tensor.value);
  // Converters join the names of all fused ops with ';'. The first is enough to recognise it.
  const size_t first_end = name.find(';');
  if (first_end == std::string::npos || name.size() <= 60) return fmt::format("'{}'", name);
  return fmt::format("'{};...'", name.substr(0, first_end));
}

}  // namespace ql
