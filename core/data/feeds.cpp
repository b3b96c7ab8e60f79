#include "core/data/feeds.h"

#include <array>
#include <cctype>
#include <map>

namespace ql {
namespace {

constexpr auto kDirectionWords = std::to_array<std::string_view>(
    {"in", "input", "inputs", "out", "output", "outputs", "past", "present", "prev", "previous",
     "next", "new", "old", "updated", "initial", "final"});
constexpr auto kStateWords = std::to_array<std::string_view>(
    {"cache", "kv", "state", "states", "key", "value", "values", "hidden", "memory", "h", "c"});

/// The positions of the ports that could be paired with each other.
struct AlikePorts {
  std::vector<size_t> outputs;
  std::vector<size_t> inputs;
};

/// Pairs the ports that `feeds` does not have yet in their order, where as many outputs as inputs
/// have the same key and shape. A port without a key is left alone.
template <class Key>
void pair_ports(const Subgraph& graph, const EntryPoint& entry, Key key, std::vector<Feed>& feeds) {
  std::map<std::pair<std::string, Shape>, AlikePorts> groups;
  const auto file = [&](const auto& ports, const std::vector<TensorId>& tensors, size_t Feed::*end,
                        std::vector<size_t> AlikePorts::*side) {
    for (size_t i = 0; i < ports.size(); ++i) {
      const Tensor& tensor = graph.tensors[tensors[i]];
      const bool real = tensor.type == DataType::FLOAT32 || tensor.is_quantized();
      if (real && !key(ports[i].name).empty() && std::ranges::count(feeds, i, end) == 0)
        (groups[{key(ports[i].name), tensor.shape}].*side).push_back(i);
    }
  };
  file(entry.outputs, graph.outputs, &Feed::output, &AlikePorts::outputs);
  file(entry.inputs, graph.inputs, &Feed::input, &AlikePorts::inputs);
  for (const auto& [name, ports] : groups) {
    for (size_t i = 0; i < ports.inputs.size() && ports.inputs.size() == ports.outputs.size(); ++i)
      feeds.push_back({ports.outputs[i], ports.inputs[i]});
  }
}

}  // namespace

std::string state_name(std::string_view name) {
  std::string stem;
  std::string word;
  bool state = false;
  for (size_t i = 0; i <= name.size(); ++i) {
    const auto letter = static_cast<unsigned char>(i < name.size() ? name[i] : ' ');
    if (std::isalpha(letter) != 0) {
      word += static_cast<char>(std::tolower(letter));
      continue;
    }
    state |= std::ranges::count(kStateWords, word) > 0;
    if (std::ranges::count(kDirectionWords, word) == 0) stem += word;
    if (std::isdigit(letter) != 0) stem += static_cast<char>(letter);
    word.clear();
  }
  return state ? stem : "";
}

std::vector<Feed> suggest_feeds(const Model& model, const EntryPoint& entry) {
  const Subgraph& graph = model.subgraphs[entry.subgraph];
  std::vector<Feed> feeds;
  pair_ports(graph, entry, state_name, feeds);
  if (feeds.empty() && entry.outputs.size() > 1)
    pair_ports(
        graph, entry, [](std::string_view) { return std::string("any"); }, feeds);
  std::ranges::sort(feeds, {}, &Feed::input);
  // A filter's result has the shape of its data, which comes before its state.
  if (!feeds.empty() && feeds.size() == entry.inputs.size()) feeds.erase(feeds.begin());
  return feeds;
}

std::optional<Feed> find_feed(const EntryPoint& entry, std::string_view text) {
  const size_t sign = text.find('=');
  if (sign == std::string_view::npos) fail("the feed '{}' must have the form OUTPUT=INPUT", text);
  const auto output = port_by_name_or_position(entry.outputs, text.substr(0, sign));
  const auto input = port_by_name_or_position(entry.inputs, text.substr(sign + 1));
  if (!output || !input) return std::nullopt;
  return Feed{*output, *input};
}

std::string format_feed(const EntryPoint& entry, Feed feed) {
  return fmt::format("{}={}", entry.outputs[feed.output].name, entry.inputs[feed.input].name);
}

std::string feed_options(const EntryPoint& entry, const std::vector<Feed>& feeds) {
  std::string text;
  for (const Feed feed : feeds)
    text += (text.empty() ? "--feed " : " --feed ") + format_feed(entry, feed);
  return text;
}

}  // namespace ql
