#pragma once

#include <fmt/format.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/model.h"

namespace ql {

/// A way into a model: a signature, or the main graph if no signature leads to it.
struct EntryPoint {
  struct Port {
    /// Its name in the signature, else its tensor's; one that is missing or repeated is made up.
    std::string name;
    std::string tensor_name;
  };

  /// Empty without a signature.
  std::string key;
  SubgraphId subgraph;
  /// In the subgraph's order.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

/// One for each subgraph that can be entered, in the order of the subgraphs.
std::vector<EntryPoint> entry_points(const Model& model);

/// The position of the only port with that name in the signature, or else as a tensor.
std::optional<size_t> find_port(const std::vector<EntryPoint::Port>& ports, std::string_view name);

/// The same, or else the position that the text spells.
std::optional<size_t> port_by_name_or_position(const std::vector<EntryPoint::Port>& ports,
                                               std::string_view text);

/// "'a', 'b'", of anything that has a `name`.
std::string quoted_names(const auto& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const auto& item : items) names.push_back(fmt::format("'{}'", item.name));
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace ql
