#include "core/data/folder_labels.h"

#include <charconv>
#include <map>

#include "core/data/input_metadata.h"
#include "core/support/text.h"

namespace ql {
namespace {

/// In the order of the names' bytes, which is how Keras and torchvision number classes.
using Classes = std::map<std::string, int64_t>;

/// Empty for a file that is directly in `folder`.
std::string subfolder_of(const SampleSource& source, const std::filesystem::path& folder) {
  const std::filesystem::path inside =
      std::filesystem::path(source.name).lexically_relative(folder);
  return inside.has_parent_path() ? inside.begin()->string() : "";
}

bool number_by_list(Classes& classes, const std::vector<std::string>& list) {
  for (auto& [name, number] : classes) {
    if (std::ranges::count(list, name) != 1) return false;
    number = std::ranges::find(list, name) - list.begin();
  }
  return true;
}

bool number_by_digits(Classes& classes, int64_t scores) {
  for (auto& [name, number] : classes) {
    const char* end = name.data() + name.size();
    const auto parsed = std::from_chars(name.data(), end, number);
    if (parsed.ec != std::errc() || parsed.ptr != end || number < 0 || number >= scores)
      return false;
  }
  return true;
}

/// How they were numbered; null if they could not be.
const char* number_classes(Classes& classes, const Model& model, int64_t scores) {
  for (const std::vector<std::string>& list : attached_lists(model)) {
    if (std::ssize(list) == scores && number_by_list(classes, list))
      return "by the model's list of names";
  }
  if (number_by_digits(classes, scores)) return "by the numbers that they are called";
  if (std::ssize(classes) != scores) return nullptr;
  int64_t next = 0;
  for (auto& [name, number] : classes) number = next++;
  return "in the order of their names";
}

}  // namespace

std::string label_by_subfolders(const Model& model, const std::filesystem::path& folder,
                                std::vector<SampleSource>& sources) {
  Classes classes;
  for (const SampleSource& source : sources) {
    if (!source.labels.empty() || source.subgraph != sources.front().subgraph) return "";
    classes[subfolder_of(source, folder)] = 0;
  }
  if (classes.empty() || classes.rbegin()->first.empty()) return "";
  const Subgraph& graph = model.subgraphs[sources.front().subgraph];
  if (graph.outputs.empty()) return "";
  const Tensor& output = graph.tensors[graph.outputs.front()];
  const int64_t scores = output.elements();
  if (output.shape.empty() || output.shape.back() != scores || scores < 2) return "";

  if (classes.contains("")) return "there are no labels, since some files are in no subfolder";
  const std::string subfolders = count_of(std::ssize(classes), "subfolder");
  const char* how = number_classes(classes, model, scores);
  if (how == nullptr) {
    return fmt::format("there are no labels, since the model has {} classes for {}", scores,
                       subfolders);
  }
  for (SampleSource& source : sources)
    source.labels.assign(source.count, classes[subfolder_of(source, folder)]);
  return fmt::format("labels come from {}, {}", subfolders, how);
}

}  // namespace ql
