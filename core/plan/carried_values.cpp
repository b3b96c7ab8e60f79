#include "core/plan/carried_values.h"

#include "core/ops/carriers.h"

namespace ql {
namespace {

using End = CarriedValue::End;

class CallTracer {
 public:
  CallTracer(const Model& model, OpRef ref)
      : model_(model), ref_(ref), op_(model.op(ref)), called_(op_.called_subgraphs()) {}

  /// Adds nothing for an op whose operands do not match its subgraphs.
  void add_values(std::vector<CarriedValue>& values) const {
    if (!fits()) return;
    const bool loop = op_.code == OpCode::WHILE;
    for (int i = first_passed(); i < std::ssize(op_.inputs); ++i) {
      CarriedValue& value = values.emplace_back(CarriedValue{.carriers = {ref_}});
      value.entries.push_back({{ref_.subgraph, op_.inputs[i]}, false, {ref_.op, i}});
      for (const SubgraphId id : called_)
        value.exits.push_back({{id, model_.subgraphs[id].inputs[i - first_passed()]}});
      if (loop) add_result(value, i);
    }
    for (int i = 0; !loop && i < std::ssize(op_.outputs); ++i)
      add_result(values.emplace_back(CarriedValue{.carriers = {ref_}}), i);
  }

 private:
  int first_passed() const { return op_.code == OpCode::IF ? 1 : 0; }
  /// The subgraphs whose outputs are the op's: all but a loop's condition.
  std::span<const SubgraphId> bodies() const {
    return std::span(called_).subspan(op_.code == OpCode::WHILE ? 1 : 0);
  }

  bool fits() const {
    const auto passed = std::ssize(op_.inputs) - first_passed();
    return !called_.empty() && std::ranges::all_of(op_.inputs, &TensorId::valid) &&
           std::ranges::all_of(op_.outputs, &TensorId::valid) &&
           (op_.code != OpCode::WHILE || op_.inputs.size() == op_.outputs.size()) &&
           std::ranges::all_of(
               called_,
               [&](SubgraphId id) { return std::ssize(model_.subgraphs[id].inputs) == passed; }) &&
           std::ranges::all_of(bodies(), [&](SubgraphId id) {
             return model_.subgraphs[id].outputs.size() == op_.outputs.size();
           });
  }

  void add_result(CarriedValue& value, int i) const {
    for (const SubgraphId id : bodies())
      value.entries.push_back({{id, model_.subgraphs[id].outputs[i]}, true, {OpId(), i}});
    value.exits.push_back({{ref_.subgraph, op_.outputs[i]}, false});
  }

  const Model& model_;
  OpRef ref_;
  const Op& op_;
  std::vector<SubgraphId> called_;
};

template <class Visit>
void for_each_op(const Model& model, Visit visit) {
  for (const SubgraphId subgraph : model.subgraphs.ids()) {
    for (const OpId id : model.subgraphs[subgraph].ops.ids())
      visit(OpRef{subgraph, id}, model.op({subgraph, id}));
  }
}

/// The name of the variable that each handle stands for, also where a call passed it on.
std::map<TensorRef, std::string> trace_handles(const Model& model,
                                               const std::vector<CarriedValue>& calls) {
  std::map<TensorRef, std::string> names;
  for_each_op(model, [&](OpRef ref, const Op& op) {
    if (op.code != OpCode::VAR_HANDLE || op.outputs.empty() || !op.options.has("container")) return;
    names[{ref.subgraph, op.outputs[0]}] =
        op.options.text("container") + '\0' + op.options.text("shared_name");
  });
  for (size_t known = 0; known != names.size();) {
    known = names.size();
    for (const CarriedValue& value : calls) {
      const auto first = names.find(value.entries.front().tensor);
      const auto agrees = [&](const End& entry) {
        const auto found = names.find(entry.tensor);
        return found != names.end()
                   ? found->second == first->second
                   : std::ranges::count(value.exits, entry.tensor, &End::tensor) > 0;
      };
      if (first == names.end() || !std::ranges::all_of(value.entries, agrees)) continue;
      for (const End& exit : value.exits) names.emplace(exit.tensor, first->second);
    }
  }
  return names;
}

void add_variables(const PreparedModel& prepared, std::vector<CarriedValue>& values) {
  const Model& model = prepared.model();
  const std::map<TensorRef, std::string> names = trace_handles(model, values);
  std::map<std::string, CarriedValue> variables;
  bool traced = true;
  for_each_op(model, [&](OpRef ref, const Op& op) {
    const auto is_handle = [&](TensorId id) { return names.contains({ref.subgraph, id}); };
    const bool reads = op.code == OpCode::READ_VARIABLE;
    if (!reads && op.code != OpCode::ASSIGN_VARIABLE) {
      traced &= names.empty() || is_carrier(op.code) || std::ranges::none_of(op.inputs, is_handle);
      return;
    }
    const TensorRef value = {
        ref.subgraph, reads ? (op.outputs.empty() ? TensorId() : op.outputs[0]) : op.input(1)};
    if (!is_handle(op.input(0)) || !value.tensor.valid()) {
      traced = false;
      return;
    }
    CarriedValue& variable = variables[names.at({ref.subgraph, op.inputs[0]})];
    variable.carriers.insert(ref);
    const std::optional<OpRef> caller = prepared.caller(ref.subgraph);
    const bool initial = caller && model.op(*caller).code == OpCode::CALL_ONCE;
    (reads ? variable.exits : variable.entries).push_back({value, !initial, {ref.op, 1}});
  });
  for (auto& [name, variable] : variables) {
    if (!traced) variable.obstacle = "the model has a use of a variable that cannot be traced";
    if (variable.entries.empty()) variable.obstacle = "nothing in the model assigns it";
    if (variable.exits.empty()) variable.obstacle = "nothing in the model reads it";
    values.push_back(std::move(variable));
  }
}

/// The subgraphs whose ports are also used by the application, or by an op that was not traced.
std::set<SubgraphId> otherwise_entered(const Model& model, const std::vector<CarriedValue>& calls) {
  std::set<OpRef> traced;
  for (const CarriedValue& value : calls)
    traced.insert(value.carriers.begin(), value.carriers.end());
  std::set<SubgraphId> entered = {SubgraphId(0)};
  for (const Signature& signature : model.signatures) entered.insert(signature.subgraph);
  for_each_op(model, [&](OpRef ref, const Op& op) {
    if (traced.contains(ref)) return;
    for (const SubgraphId id : op.called_subgraphs()) entered.insert(id);
  });
  return entered;
}

std::vector<TensorRef> exit_tensors(const CarriedValue& value) {
  std::vector<TensorRef> tensors;
  tensors.reserve(value.exits.size());
  for (const End& exit : value.exits) tensors.push_back(exit.tensor);
  return tensors;
}

/// Calls that share a subgraph share its ports.
std::vector<TensorRef> shared_ends(const CarriedValue& value) {
  std::vector<TensorRef> keys = exit_tensors(value);
  for (const End& entry : value.entries) {
    // Two outputs may be one tensor, so an output is told apart by its position.
    if (entry.use.is_graph_output())
      keys.push_back({entry.tensor.subgraph, TensorId(-2 - entry.use.operand)});
  }
  return keys;
}

}  // namespace

std::vector<CarriedValue> find_carried_values(const PreparedModel& prepared) {
  const Model& model = prepared.model();
  std::vector<CarriedValue> values;
  bool any = false;
  for_each_op(model, [&](OpRef ref, const Op& op) {
    any |= is_carrier(op.code);
    if (is_carrier(op.code) && !is_opaque_composite(op)) CallTracer(model, ref).add_values(values);
  });
  if (!any) return {};
  values = merged(std::move(values), shared_ends, [](CarriedValue& kept, const CarriedValue& more) {
    kept.entries.insert(kept.entries.end(), more.entries.begin(), more.entries.end());
    kept.exits.insert(kept.exits.end(), more.exits.begin(), more.exits.end());
    kept.carriers.insert(more.carriers.begin(), more.carriers.end());
  });
  const std::set<SubgraphId> entered = otherwise_entered(model, values);
  for (CarriedValue& value : values) {
    const auto shared = [&](const End& end) {
      return end.inside && entered.contains(end.tensor.subgraph);
    };
    if (std::ranges::any_of(value.entries, shared) || std::ranges::any_of(value.exits, shared))
      value.obstacle = "its subgraph is also entered in another way";
  }
  add_variables(prepared, values);
  std::erase_if(values, [&](const CarriedValue& value) {
    const auto is_float = [&](const End& end) {
      return model.tensor(end.tensor).type == DataType::FLOAT32;
    };
    return !std::ranges::all_of(value.entries, is_float) ||
           !std::ranges::all_of(value.exits, is_float);
  });
  return values;
}

}  // namespace ql
