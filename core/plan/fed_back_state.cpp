// A model does not say which outputs come back as inputs, but two forms are usual: an output that
// is an input with a slice updated, and ports whose names speak of state and differ only in words
// such as "in", "out", "past" and "present".

#include "core/data/feeds.h"
#include "core/plan/carried_values.h"

namespace ql {
namespace {

/// The tensor of which `id` is a copy with some slices replaced.
TensorId updated_tensor(const Subgraph& graph, const Connectivity& links, TensorId id) {
  for (OpId writer = links.producer(id); writer.valid();) {
    const Op& op = graph.ops[writer];
    if (op.code != OpCode::DYNAMIC_UPDATE_SLICE || !op.input(0).valid()) break;
    id = op.inputs[0];
    if (links.producer(id) >= writer) break;
    writer = links.producer(id);
  }
  return id;
}

struct NamedPorts {
  std::set<TensorRef> tensors;
  bool has_input = false;
  bool has_output = false;
};

}  // namespace

std::vector<std::set<TensorRef>> find_fed_back_state(const PreparedModel& prepared) {
  const Model& model = prepared.model();
  std::vector<std::set<TensorRef>> found;
  std::map<std::pair<std::string, Shape>, NamedPorts> named;
  for (const EntryPoint& entry : entry_points(model)) {
    const Subgraph& graph = model.subgraphs[entry.subgraph];
    std::set<TensorId> updated;
    for (const TensorId output : graph.outputs) {
      const TensorId input = updated_tensor(graph, prepared.connectivity(entry.subgraph), output);
      if (input == output || std::ranges::count(graph.inputs, input) == 0 ||
          graph.tensors[input].type != DataType::FLOAT32) {
        continue;
      }
      found.push_back({{entry.subgraph, input}, {entry.subgraph, output}});
      updated.insert({input, output});
    }
    const auto file = [&](const EntryPoint::Port& port, TensorId id, bool NamedPorts::*side) {
      std::string name = state_name(port.name);
      if (name.empty() && updated.contains(id)) name = port.name;
      if (name.empty() || graph.tensors[id].type != DataType::FLOAT32) return;
      NamedPorts& ports = named[{name, graph.tensors[id].shape}];
      ports.tensors.insert({entry.subgraph, id});
      ports.*side = true;
      if (updated.contains(id)) ports.has_input = ports.has_output = true;
    };
    for (size_t i = 0; i < entry.inputs.size(); ++i)
      file(entry.inputs[i], graph.inputs[i], &NamedPorts::has_input);
    for (size_t i = 0; i < entry.outputs.size(); ++i)
      file(entry.outputs[i], graph.outputs[i], &NamedPorts::has_output);
  }
  for (const auto& [key, ports] : named) {
    if (ports.has_input && ports.has_output) found.push_back(ports.tensors);
  }
  return found;
}

}  // namespace ql
