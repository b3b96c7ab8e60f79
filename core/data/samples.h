#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/data/data_form.h"
#include "core/model/model.h"
#include "core/runtime/value.h"

namespace ql {

/// State that leaves a model as an output and comes back as an input; both are positions.
struct Feed {
  size_t output = 0;
  size_t input = 0;
};

/// Samples for one subgraph that come from one place, such as a file.
struct SampleSource {
  std::string name;
  SubgraphId subgraph{0};
  int64_t count = 0;
  /// A value for each of the subgraph's inputs: floats for one that is floating-point or
  /// quantized, so that they fit a quantized twin too. A fed input may have none. Called from any
  /// thread.
  std::function<std::vector<Value>(int64_t index)> read;
  /// One for each sample, or none.
  std::vector<int64_t> labels;
  /// Whether each sample starts in the state that the one before left.
  bool is_sequence = false;
  std::vector<Feed> feeds;
  /// The form they came in: whether with the inputs' batch axis, and as a quantized input's levels.
  bool has_batch_axis = true;
  bool came_quantized = false;
  /// What its user should know of how its folder was read, such as how many files were skipped.
  std::vector<std::string> notes;
};

/// An immutable list of samples that are read only when needed. Copies are cheap, and every
/// method may be called from any thread.
class Samples {
 public:
  /// The samples [first, last).
  struct Sequence {
    int64_t first = 0;
    int64_t last = 0;
  };

  Samples() : Samples(std::vector<SampleSource>()) {}
  explicit Samples(std::vector<SampleSource> sources);
  /// Independent samples for the main graph, from memory.
  static Samples of(std::vector<std::vector<Value>> inputs, std::vector<int64_t> labels = {});

  int64_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  /// See SampleSource::read. Throws FileError if the file cannot be read.
  std::vector<Value> inputs(int64_t index) const;
  const SampleSource& source(int64_t index) const;
  SubgraphId subgraph(int64_t index) const { return source(index).subgraph; }
  /// Whether every sample has a label.
  bool has_labels() const;
  std::optional<int64_t> label(int64_t index) const;
  /// For messages: "digits.npz[17]".
  std::string name(int64_t index) const;

  /// Those of every source.
  std::vector<std::string> notes() const;

  /// The runs of samples that share state, in order. An independent sample is one of its own.
  std::vector<Sequence> sequences() const;

  /// The samples at `indices`, in that order. Neighbours in a sequence that stay so still share
  /// their state.
  Samples subset(std::span<const int64_t> indices) const;
  /// At most about `count` samples, evenly spread; of sequences, the start of each.
  Samples spread(int64_t count) const;

  /// Consecutive samples of one source; `start` is the first one's index here.
  struct Piece {
    int64_t start = 0;
    std::shared_ptr<const SampleSource> source;
    int64_t first = 0;
    int64_t count = 0;
  };
  const std::vector<Piece>& pieces() const { return *pieces_; }

 private:
  const Piece& piece(int64_t index) const;
  int64_t index_in_source(int64_t index) const;

  std::shared_ptr<const std::vector<Piece>> pieces_;
  int64_t size_ = 0;
};

/// How a photo becomes an input: value = (pixel - mean) / deviation, for pixels from 0 to 255.
struct ImageOptions {
  /// Keeps the middle in its proportions, where otherwise the whole photo is stretched.
  bool crop = false;
  bool bgr = false;
  /// In the order of the input's channels. A grey input uses the first.
  std::array<float, 3> mean = {0, 0, 0};
  std::array<float, 3> deviation = {255, 255, 255};

  bool operator==(const ImageOptions&) const = default;
};

struct SampleOptions {
  /// Each file is one sequence. Feeds imply this.
  bool sequences = false;
  /// "OUTPUT=INPUT", each a name or a position. The input starts as zeros unless the data has it.
  std::vector<std::string> feeds;
  /// Without this, a file is used for every signature that it fits.
  std::string signature;
  /// How photos are read. Without it, they need a model that says how.
  std::optional<ImageOptions> images;
  DataForm form;

  bool operator==(const SampleOptions&) const = default;
};

/// Samples from files of arrays, tables, raw values, sound or photos, and from folders of them;
/// see data_files.h. Arrays go to inputs by signature name, tensor name or position, with samples
/// along the first axis; an array called `labels` holds labels. Values stay on disk until needed.
/// Throws FileError with the cause if a file does not fit the model, or if there are no samples,
/// and DataQuestion if one can be read in several ways.
Samples load_samples(const Model& model, const std::vector<std::filesystem::path>& paths,
                     const SampleOptions& options = {});

}  // namespace ql
