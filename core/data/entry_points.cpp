#include "core/data/entry_points.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <set>

namespace ql {
namespace {

std::vector<EntryPoint::Port> name_ports(const Subgraph& subgraph,
                                         const std::vector<TensorId>& tensors,
                                         const std::vector<Signature::Port>& named,
                                         std::string_view kind) {
  std::vector<EntryPoint::Port> ports;
  std::set<std::string> taken;
  for (const TensorId tensor : tensors) {
    const auto own = std::ranges::find_if(named, [&](const Signature::Port& port) {
      return port.tensor == tensor && !taken.contains(port.name);
    });
    const std::string& tensor_name = subgraph.tensors[tensor].name;
    std::string name = own == named.end() ? tensor_name : own->name;
    while (name.empty() || !taken.insert(name).second) {
      name = fmt::format("{}_{}", name.empty() ? kind : name, ports.size());
    }
    ports.push_back({std::move(name), tensor_name});
  }
  return ports;
}

}  // namespace

std::vector<EntryPoint> entry_points(const Model& model) {
  std::vector<EntryPoint> entries;
  const Signature none;
  for (const SubgraphId id : model.subgraphs.ids()) {
    const auto found = std::ranges::find(model.signatures, id, &Signature::subgraph);
    if (found == model.signatures.end() && id.value != 0) continue;
    const Signature& signature = found == model.signatures.end() ? none : *found;
    const Subgraph& subgraph = model.subgraphs[id];
    entries.push_back({signature.key, id,
                       name_ports(subgraph, subgraph.inputs, signature.inputs, "input"),
                       name_ports(subgraph, subgraph.outputs, signature.outputs, "output")});
  }
  return entries;
}

std::optional<size_t> find_port(const std::vector<EntryPoint::Port>& ports, std::string_view name) {
  for (const auto field : {&EntryPoint::Port::name, &EntryPoint::Port::tensor_name}) {
    if (!name.empty() && std::ranges::count(ports, name, field) == 1) {
      return std::ranges::find(ports, name, field) - ports.begin();
    }
  }
  return std::nullopt;
}

std::optional<size_t> port_by_name_or_position(const std::vector<EntryPoint::Port>& ports,
                                               std::string_view text) {
  if (const auto named = find_port(ports, text)) return named;
  size_t position = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), position);
  if (error != std::errc() || end != text.end() || position >= ports.size()) return std::nullopt;
  return position;
}

}  // namespace ql
