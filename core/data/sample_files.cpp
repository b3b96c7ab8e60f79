// load_samples: which array of which file goes to which input.

#include <algorithm>

#include "core/data/axis_order.h"
#include "core/data/data_files.h"
#include "core/data/feeds.h"
#include "core/data/folder_labels.h"
#include "core/data/images.h"
#include "core/data/input_array.h"
#include "core/data/input_metadata.h"
#include "core/data/raw_files.h"
#include "core/data/samples.h"
#include "core/data/sound_files.h"
#include "core/data/table_files.h"
#include "core/support/text.h"

namespace ql {
namespace {

namespace fs = std::filesystem;
using Ports = std::vector<EntryPoint::Port>;

/// An entry point that data may be for.
struct Destination {
  EntryPoint entry;
  std::vector<Feed> feeds;
  /// Under the names of the entry point.
  std::vector<Tensor> inputs;
  /// What the user stated, and where they did not, what the model does.
  DataForm form;
  std::vector<Feed> suggested;

  bool is_fed(size_t input) const { return std::ranges::count(feeds, input, &Feed::input) > 0; }
};

std::vector<Destination> destinations_of(const Model& model, const SampleOptions& options) {
  std::vector<Destination> all;
  for (EntryPoint& entry : entry_points(model)) {
    if (!options.signature.empty() && entry.key != options.signature) continue;
    Destination& added = all.emplace_back(Destination{.entry = entry, .form = options.form});
    const Subgraph& subgraph = model.subgraphs[entry.subgraph];
    for (size_t i = 0; i < entry.inputs.size(); ++i)
      added.inputs.emplace_back(subgraph.tensors[subgraph.inputs[i]]).name = entry.inputs[i].name;
    if (!added.form.sample_rate)
      added.form.sample_rate = input_metadata(model, entry.subgraph).sample_rate;
    added.suggested = suggest_feeds(model, entry);
  }
  if (all.empty()) fail("has no signature '{}'", options.signature);
  for (const std::string& text : options.feeds) {
    bool used = false;
    for (Destination& destination : all) {
      const EntryPoint& entry = destination.entry;
      const std::optional<Feed> feed = find_feed(entry, text);
      if (!feed) continue;
      const Subgraph& subgraph = model.subgraphs[entry.subgraph];
      const Tensor& from = subgraph.tensors[subgraph.outputs[feed->output]];
      const Tensor& to = subgraph.tensors[subgraph.inputs[feed->input]];
      if (from.elements() != to.elements() && to.shape_signature.empty()) {
        fail("the feed '{}' leads an output of shape {} to an input of shape {}", text,
             format_shape(from.shape), format_shape(to.shape));
      }
      destination.feeds.push_back(*feed);
      used = true;
    }
    if (!used) {
      fail("the feed '{}' does not fit its outputs {} and inputs {}", text,
           quoted_names(all.front().entry.outputs), quoted_names(all.front().entry.inputs));
    }
  }
  return all;
}

struct Assignment {
  /// For each input; null for a fed one without data.
  std::vector<const Array*> arrays;
  const Array* labels = nullptr;
  bool by_name = true;
};

Assignment assign_arrays(const Destination& destination, const std::vector<Array>& arrays) {
  const Ports& inputs = destination.entry.inputs;
  Assignment assignment{std::vector<const Array*>(inputs.size())};
  std::vector<const Array*> unnamed;
  for (const Array& array : arrays) {
    if (const auto input = find_port(inputs, array.name); input && !assignment.arrays[*input]) {
      assignment.arrays[*input] = &array;
    } else if (array.type == DataType::STRING && arrays.size() > 1) {
      continue;
    } else if (array.name == "labels") {
      assignment.labels = &array;
    } else {
      unnamed.push_back(&array);
    }
  }
  std::vector<size_t> open;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (assignment.arrays[i] == nullptr) open.push_back(i);
  }
  if (open.size() != unnamed.size()) {
    std::erase_if(open, [&](size_t input) { return destination.is_fed(input); });
  }
  if (!open.empty() && open.size() != unnamed.size()) {
    const bool hint = destination.feeds.empty() && !destination.suggested.empty();
    fail("has {}, but the model's inputs are {}{}",
         arrays.front().name.empty() ? "one array" : "the arrays " + quoted_names(arrays),
         quoted_names(inputs),
         hint ? ". If it is a stream, add " + feed_options(destination.entry, destination.suggested)
              : "");
  }
  for (size_t i = 0; i < open.size(); ++i) assignment.arrays[open[i]] = unnamed[i];
  assignment.by_name = open.empty();
  return assignment;
}

/// Labels that are not one number a sample, such as masks, are not class labels and are left out.
std::vector<int64_t> read_labels(const Array& labels, int64_t count) {
  if (element_count(labels.shape) != count) {
    if (labels.shape.size() > 1 && labels.shape[0] == count) return {};
    fail("has {} labels for {}", element_count(labels.shape), count_of(count, "sample"));
  }
  Array flat = labels;
  flat.shape = to_shape(std::array<int64_t, 2>{1, count});
  const Tensor integers{.type = DataType::INT64, .shape = {flat.shape[1]}};
  try {
    return InputArray(flat, integers, "labels").read(0).integers();
  } catch (const FileError&) {
    throw;
  } catch (const Error&) {
    return {};
  }
}

SampleSource source_for(const Destination& destination, const Assignment& assignment,
                        const fs::path& path) {
  SampleSource source{.name = path,
                      .subgraph = destination.entry.subgraph,
                      .count = -1,
                      .feeds = destination.feeds};
  std::vector<std::optional<InputArray>> inputs(assignment.arrays.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (assignment.arrays[i] == nullptr) continue;
    const Tensor& tensor = destination.inputs[i];
    const std::string& name = tensor.name;
    const InputArray& input = inputs[i].emplace(
        with_channels_of(tensor, *assignment.arrays[i], destination.form.layout, path), tensor,
        name);
    if (destination.is_fed(i)) continue;
    if (source.count < 0) {
      source.count = input.count();
      source.has_batch_axis = input.has_batch_axis();
    } else if (input.count() != source.count) {
      fail("has {} for the input '{}' and {} for those before it",
           count_of(input.count(), "sample"), name, source.count);
    }
    source.came_quantized |= input.is_quantized();
  }
  if (source.count <= 0) fail("has no samples in it");
  if (assignment.labels != nullptr) source.labels = read_labels(*assignment.labels, source.count);
  source.read = [inputs = std::move(inputs), path](int64_t index) {
    std::vector<Value> values;
    for (const std::optional<InputArray>& input : inputs) {
      const bool there = input && index < input->count();
      values.push_back(there ? about_file(path, [&] { return input->read(index); }) : Value());
    }
    return values;
  };
  return source;
}

/// Reads a file that does not say what shape its values have, as the destination's inputs suggest.
std::vector<Array> arrays_for(const Destination& destination, DataKind kind, const fs::path& path,
                              std::optional<Spool>& spool) {
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < destination.inputs.size(); ++i) {
    if (!destination.is_fed(i)) inputs.push_back(destination.inputs[i]);
  }
  if (kind == DataKind::kTable && !inputs.empty())
    return read_table(path, inputs, destination.form, spool ? *spool : spool.emplace());
  if (inputs.size() != 1)
    fail("has data for one input, but the model has {}: {}", inputs.size(), quoted_names(inputs));
  return {(kind == DataKind::kSound ? read_sound : read_raw)(path, inputs[0], destination.form)};
}

/// A source for each destination that the file fits; names count for more than positions.
std::vector<SampleSource> sources_in(const std::vector<Destination>& destinations, DataKind kind,
                                     const fs::path& path, std::optional<Spool>& spool) {
  check_data_file(path);
  std::vector<Array> arrays;
  if (kind == DataKind::kArrays) arrays = read_arrays(path);
  std::vector<SampleSource> by_name;
  std::vector<SampleSource> by_position;
  std::exception_ptr refusal;
  std::exception_ptr question;
  for (const Destination& destination : destinations) {
    bool named = false;
    try {
      if (kind != DataKind::kArrays) arrays = arrays_for(destination, kind, path, spool);
      const Assignment assignment = assign_arrays(destination, arrays);
      named = assignment.by_name;
      (named ? by_name : by_position).push_back(source_for(destination, assignment, path));
    } catch (const DataQuestion&) {
      if (!question || named) question = std::current_exception();
    } catch (const Error&) {
      if (!refusal || named) refusal = std::current_exception();
    }
  }
  if (by_name.empty() && by_position.empty()) std::rethrow_exception(question ? question : refusal);
  return by_name.empty() ? by_position : by_name;
}

std::vector<SampleSource> sources_at(const Model& model,
                                     const std::vector<Destination>& destinations,
                                     const fs::path& path, DataFiles found,
                                     const SampleOptions& options) {
  if (found.files.empty())
    throw FileError(path, "is a folder without any arrays, photos, sound, tables or raw files");
  if (found.kind == DataKind::kPhotos) {
    const auto takes_photos = std::ranges::find_if(destinations, [&](const Destination& each) {
      return image_input(model.subgraphs[each.entry.subgraph]).has_value();
    });
    const Destination& chosen =
        takes_photos == destinations.end() ? destinations.front() : *takes_photos;
    return image_sources(model, chosen.entry.subgraph, path, options.images);
  }
  // With a stated type, a file of any other name is raw.
  if (options.form.type && found.kind == DataKind::kArrays && !kind_by_name(found.files.front()))
    found.kind = DataKind::kRaw;
  std::vector<SampleSource> sources;
  std::optional<Spool> spool;
  for (const fs::path& file : found.files) {
    for (SampleSource& source :
         about_file(file, [&] { return sources_in(destinations, found.kind, file, spool); })) {
      source.is_sequence = options.sequences || !source.feeds.empty();
      sources.push_back(std::move(source));
    }
  }
  return sources;
}

}  // namespace

Samples load_samples(const Model& model, const std::vector<fs::path>& paths,
                     const SampleOptions& options) {
  const auto destinations =
      about_file(model.path(), [&] { return destinations_of(model, options); });
  std::vector<SampleSource> all;
  for (const fs::path& path : paths) {
    const DataFiles found = data_files_at(path);
    std::vector<SampleSource> sources = sources_at(model, destinations, path, found, options);
    const auto note = [&](const std::string& text) {
      if (!text.empty()) sources.front().notes.push_back(path.string() + ": " + text);
    };
    if (found.skipped > 0) note(fmt::format("skipped {}", count_of(found.skipped, "other file")));
    note(label_by_subfolders(model, path, sources));
    std::ranges::move(sources, std::back_inserter(all));
  }
  return Samples(std::move(all));
}

}  // namespace ql
