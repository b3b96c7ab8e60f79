// Ops that run other subgraphs, and resource variables.

#include "core/runtime/kernels/numbers.h"

namespace ql {
namespace {

std::vector<Value> operands_from(Call& call, int first) {
  std::vector<Value> values;
  for (int i = first; i < call.input_count(); ++i) values.push_back(call.stored_input(i));
  return values;
}

void set_outputs(Call& call, std::vector<Value> values) {
  if (std::ssize(values) != call.output_count()) {
    fail("it has {} outputs for its subgraph's {}", call.output_count(), values.size());
  }
  for (int i = 0; i < call.output_count(); ++i) call.set_output(i, std::move(values[i]));
}

SubgraphId named_subgraph(const Call& call, std::string_view option) {
  if (call.options().empty()) fail("it names no subgraph");
  return SubgraphId(call.options().integer(option));
}

bool is_true(const Value& condition) {
  if (condition.size() != 1 || condition.type() != DataType::BOOL) {
    fail("its condition must be one boolean");
  }
  return condition.as<bool>()[0];
}

/// The interpreter limits how often subgraphs may run, which ends an endless loop.
void loop_while(Call& call) {
  const SubgraphId condition = named_subgraph(call, "cond_subgraph_index");
  const SubgraphId body = named_subgraph(call, "body_subgraph_index");
  std::vector<Value> values = operands_from(call, 0);
  while (true) {
    const std::vector<Value> verdict = call.run_subgraph(condition, values);
    if (verdict.size() != 1) fail("its condition has {} outputs", verdict.size());
    if (!is_true(verdict[0])) return set_outputs(call, std::move(values));
    values = call.run_subgraph(body, std::move(values));
  }
}

void branch_if(Call& call) {
  const char* branch = is_true(call.input(0)) ? "then_subgraph_index" : "else_subgraph_index";
  set_outputs(call, call.run_subgraph(named_subgraph(call, branch), operands_from(call, 1)));
}

void branch_by_index(Call& call) {
  const std::vector<SubgraphId> branches = call.op().called_subgraphs();
  if (branches.empty()) fail("it names no subgraph");
  // The last branch takes every index that is out of range.
  const size_t index = std::min<size_t>(integer_input(call, 0), branches.size() - 1);
  set_outputs(call, call.run_subgraph(branches[index], operands_from(call, 1)));
}

void composite(Call& call) {
  const SubgraphId decomposition = named_subgraph(call, "decomposition_subgraph_index");
  set_outputs(call, call.run_subgraph(decomposition, operands_from(call, 0)));
}

void initialise_once(Call& call) {
  if (std::exchange(call.state().counters[call.ref()], 1) == 0) {
    call.run_subgraph(named_subgraph(call, "init_subgraph_index"), {});
  }
}

void variable_handle(Call& call) {
  State& state = call.state();
  const std::string key =
      call.options().text("container") + '\0' + call.options().text("shared_name");
  const auto [entry, added] = state.resource_handles.emplace(key, state.resources.size());
  if (added) state.resources.emplace_back();
  call.set_output(0, Value::of<int32_t>({}, {entry->second}));
}

Value& resource_of(Call& call) {
  const int64_t handle = integer_input(call, 0);
  std::vector<Value>& resources = call.state().resources;
  if (handle < 0 || handle >= std::ssize(resources)) fail("there is no variable {}", handle);
  return resources[handle];
}

void read_variable(Call& call) {
  const Value& value = resource_of(call);
  if (!value) fail("its variable has not been assigned yet");
  call.set_output(0, value);
}

void assign_variable(Call& call) { resource_of(call) = call.stored_input(1); }

}  // namespace

void add_control_flow_kernels(KernelTable& table) {
  table.add(OpCode::WHILE, loop_while);
  table.add(OpCode::IF, branch_if);
  table.add(OpCode::STABLEHLO_CASE, branch_by_index);
  table.add(OpCode::STABLEHLO_COMPOSITE, composite);
  table.add(OpCode::CALL_ONCE, initialise_once, Kernel::kStateful);
  table.add(OpCode::VAR_HANDLE, variable_handle, Kernel::kStateful);
  table.add(OpCode::READ_VARIABLE, read_variable, Kernel::kStateful);
  table.add(OpCode::ASSIGN_VARIABLE, assign_variable, Kernel::kStateful);
}

}  // namespace ql
