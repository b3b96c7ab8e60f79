#include "core/pipeline/input_data.h"

#include "core/support/error.h"
#include "core/support/text.h"

namespace ql {
namespace {

/// For each input of one entry point.
using InputSources = std::vector<std::vector<SampleSource>>;

/// The positions of the entry point and of the input that `source` names.
std::pair<size_t, size_t> named_input(const std::vector<EntryPoint>& entries,
                                      const DataSource& source) {
  const std::string& signature = source.options.signature;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (!signature.empty() && entries[i].key != signature) continue;
    if (const auto input = find_port(entries[i].inputs, source.input)) return {i, *input};
  }
  throw FileError(source.path,
                  fmt::format("is for the input '{}', which {} does not have", source.input,
                              signature.empty() ? "the model" : "'" + signature + "'"));
}

void join_inputs(const EntryPoint& entry, InputSources sources, std::vector<SampleSource>& joined) {
  const auto inputs = std::make_shared<std::vector<Samples>>();
  for (std::vector<SampleSource>& own : sources) inputs->emplace_back(std::move(own));
  const auto longest = std::ranges::max_element(*inputs, {}, &Samples::size);
  const std::string& longest_name = entry.inputs[longest - inputs->begin()].name;
  for (size_t i = 0; i < inputs->size(); ++i) {
    const Samples& own = (*inputs)[i];
    if (own.empty()) {
      throw FileError(longest->source(0).name,
                      fmt::format("is for the input '{}', but the input '{}' has no data",
                                  longest_name, entry.inputs[i].name));
    }
    if (own.size() != 1 && own.size() != longest->size()) {
      throw FileError(
          own.source(0).name,
          fmt::format("has {} for the input '{}', but there are {} for '{}'; give as many, or one",
                      count_of(own.size(), "sample"), entry.inputs[i].name, longest->size(),
                      longest_name));
    }
  }
  const auto labelled = std::ranges::find_if(*inputs, [&](const Samples& own) {
    return own.size() == longest->size() && own.has_labels();
  });
  for (const Samples::Piece& piece : longest->pieces()) {
    SampleSource& source = joined.emplace_back(*piece.source);
    source.subgraph = entry.subgraph;
    source.labels.clear();
    for (int64_t i = 0; labelled != inputs->end() && i < piece.count; ++i)
      source.labels.push_back(*labelled->label(piece.start + i));
    source.read = [inputs, start = piece.start](int64_t index) {
      std::vector<Value> values;
      for (const Samples& own : *inputs)
        values.push_back(own.inputs(own.size() == 1 ? 0 : start + index).front());
      return values;
    };
  }
}

}  // namespace

Model input_alone(const Model& model, const EntryPoint& entry, size_t input) {
  const Subgraph& graph = model.subgraphs[entry.subgraph];
  Model alone = {.file = model.file};
  Subgraph own;
  own.inputs = {own.tensors.add(graph.tensors[graph.inputs.at(input)])};
  own.tensors.front().buffer = BufferId(0);
  alone.signatures.push_back(
      {.key = entry.key, .inputs = {{entry.inputs[input].name, TensorId(0)}}});
  alone.subgraphs.add(std::move(own));
  // What metadata says of the first input holds for no other.
  if (entry.subgraph == SubgraphId(0) && input == 0) {
    for (const Metadata& item : model.metadata)
      alone.metadata.push_back({item.name, alone.buffers.add(model.buffers[item.buffer])});
  }
  return alone;
}

std::vector<SampleSource> joined_input_sources(const Model& model,
                                               const std::vector<DataSource>& data) {
  const std::vector<EntryPoint> entries = entry_points(model);
  std::map<size_t, InputSources> by_entry;
  for (const DataSource& source : data) {
    if (source.input.empty()) continue;
    const auto [entry, input] = named_input(entries, source);
    const Samples own =
        load_samples(input_alone(model, entries[entry], input), {source.path}, source.options);
    by_entry[entry].resize(entries[entry].inputs.size());
    for (const Samples::Piece& piece : own.pieces())
      by_entry[entry][input].push_back(*piece.source);
  }
  std::vector<SampleSource> joined;
  for (auto& [entry, sources] : by_entry) join_inputs(entries[entry], std::move(sources), joined);
  return joined;
}

}  // namespace ql
