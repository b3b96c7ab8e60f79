#include "core/calibration/statistics_file.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/calibration/aeq_ranges.h"
#include "core/data/arrays.h"
#include "core/support/content_hash.h"
#include "core/support/json_reader.h"

namespace ql {
namespace {

constexpr int64_t kStatisticsVersion = 1;
constexpr uint64_t kMostRangesBytes = 1 << 30;
constexpr int64_t kMostSamples = int64_t{1} << 40;

std::string hash_of(const Model& model) {
  if (!model.file) fail("statistics belong to a model's file, and this model has none");
  return content_hash(*model.file);
}

template <class T>
Array table_of(const std::string& name, const std::vector<T>& values, int64_t columns = 1) {
  Shape shape = to_shape(std::array{std::ssize(values) / columns, columns});
  if (columns == 1) shape.pop_back();
  return Array::of(name, Value::of(shape, values));
}

/// The histograms are most of the file, and are not copied to be written.
template <class T>
Buffer view_of(const std::vector<T>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return {bytes.size(), [bytes](uint64_t offset, std::span<std::byte> out) {
            std::ranges::copy(bytes.subspan(offset, out.size()), out.begin());
          }};
}

Array about_text(const Model& model, const Statistics::Contents& contents) {
  using Json = nlohmann::ordered_json;
  Json about = {{"quantloupe_statistics", kStatisticsVersion},
                {"model_xxh128", hash_of(model)},
                {"moving_averages", contents.moving_averages},
                {"samples", Json::array()},
                {"obstacles", Json::array()}};
  for (const auto& [name, first, count] : contents.samples) {
    about["samples"].push_back({{"name", name}, {"first", first}, {"count", count}});
  }
  for (const auto& [ref, message] : contents.obstacles) {
    about["obstacles"].push_back(
        {{"subgraph", ref.subgraph.value}, {"op", ref.op.value}, {"message", message}});
  }
  for (const auto& [key, range] : contents.inner_ranges) {
    about["inner_ranges"].push_back({{"subgraph", key.first.subgraph.value},
                                     {"op", key.first.op.value},
                                     {"index", key.second},
                                     {"min", range.min},
                                     {"max", range.max}});
  }
  for (const auto& [ref, extents] : contents.extents) {
    about["extents"].push_back({{"subgraph", ref.subgraph.value},
                                {"index", ref.tensor.value},
                                {"keys", extents.keys()},
                                {"counts", extents.counts()}});
  }
  const std::string text = about.dump(-1, ' ', false, Json::error_handler_t::replace);
  return table_of("about", std::vector<uint8_t>(text.begin(), text.end()));
}

/// Hands out the elements of one of the file's arrays in order.
template <class T>
class ColumnReader {
 public:
  ColumnReader(const std::vector<Array>& arrays, std::string_view name) {
    const auto found = std::ranges::find(arrays, name, &Array::name);
    if (found == arrays.end() || found->type != type_of<T>()) {
      fail("is not a statistics file; those are written by the calibrate command");
    }
    values_ = found->read_all();
    rest_ = values_.as<T>();
  }

  bool done() const { return rest_.empty(); }
  std::vector<T> take(int64_t count) {
    if (count < 0 || count > std::ssize(rest_)) fail("is damaged: one of its arrays is too short");
    const std::span<const T> taken = rest_.first(count);
    rest_ = rest_.subspan(count);
    return {taken.begin(), taken.end()};
  }
  T next() { return take(1).front(); }
  std::vector<T> take_all() { return take(std::ssize(rest_)); }

 private:
  Value values_;
  std::span<const T> rest_;
};

TensorRef next_tensor(const Model& model, ColumnReader<int64_t>& table) {
  const TensorRef ref{SubgraphId(table.next()), TensorId(table.next())};
  if (!model.subgraphs.contains(ref.subgraph) ||
      !model.subgraphs[ref.subgraph].tensors.contains(ref.tensor)) {
    fail("is damaged: it has a tensor that the model does not");
  }
  return ref;
}

template <class T>
std::vector<T> integers_in(const JsonNode& list, int64_t most) {
  std::vector<T> values;
  for (const JsonNode& item : list.items()) values.push_back(static_cast<T>(item.integer(0, most)));
  return values;
}

Statistics::Contents read_about(const Model& model, const std::string& hash,
                                const std::vector<Array>& arrays) {
  const std::vector<uint8_t> text = ColumnReader<uint8_t>(arrays, "about").take_all();
  const JsonNode about = JsonNode::parse(std::string(text.begin(), text.end()));
  if (const int64_t version = about["quantloupe_statistics"].integer(1, INT32_MAX);
      version > kStatisticsVersion) {
    fail("has statistics of version {}, and this program reads up to {}", version,
         kStatisticsVersion);
  }
  if (about["model_xxh128"].text() != hash) {
    fail("was calibrated on another model than {}", model.path().string());
  }
  Statistics::Contents contents{.moving_averages = about["moving_averages"].flag()};
  for (const JsonNode& run : about["samples"].items()) {
    contents.samples.push_back({run["name"].text(), run["first"].integer(0, kMostSamples),
                                run["count"].integer(0, kMostSamples)});
  }
  const auto op_of = [&](const JsonNode& entry) {
    const SubgraphId subgraph(entry["subgraph"].integer(0, std::ssize(model.subgraphs) - 1));
    return OpRef{subgraph,
                 OpId(entry["op"].integer(0, std::ssize(model.subgraphs[subgraph].ops) - 1))};
  };
  for (const JsonNode& obstacle : about["obstacles"].items()) {
    contents.obstacles[op_of(obstacle)] = obstacle["message"].text();
  }
  if (const auto inner = about.find("inner_ranges")) {
    for (const JsonNode& entry : inner->items()) {
      contents.inner_ranges[{op_of(entry), entry["index"].integer(0, INT32_MAX)}] = {
          entry["min"].real(), entry["max"].real()};
    }
  }
  if (const auto extents = about.find("extents")) {
    for (const JsonNode& entry : extents->items()) {
      const TensorRef ref = {SubgraphId(entry["subgraph"].integer(0, INT32_MAX)),
                             TensorId(entry["index"].integer(0, INT32_MAX))};
      contents.extents[ref] = Histogram(integers_in<Histogram::Key>(entry["keys"], INT16_MAX),
                                        integers_in<uint64_t>(entry["counts"], kMostSamples));
    }
  }
  return contents;
}

Statistics read_own_file(const Model& model, const std::string& hash,
                         const std::vector<Array>& arrays) {
  Statistics::Contents contents = read_about(model, hash, arrays);
  ColumnReader<int64_t> tensors(arrays, "tensors");
  ColumnReader<float> ranges(arrays, "ranges");
  ColumnReader<float> channel_ranges(arrays, "channel_ranges");
  ColumnReader<Histogram::Key> keys(arrays, "bin_keys");
  ColumnReader<uint64_t> counts(arrays, "bin_counts");
  while (!tensors.done()) {
    TensorStatistics& tensor = contents.tensors[next_tensor(model, tensors)];
    tensor = {.min = ranges.next(),
              .max = ranges.next(),
              .negative_infinities = static_cast<uint64_t>(tensors.next()),
              .positive_infinities = static_cast<uint64_t>(tensors.next()),
              .min_sample = std::clamp<int64_t>(tensors.next(), -1, kMostSamples),
              .max_sample = std::clamp<int64_t>(tensors.next(), -1, kMostSamples),
              .constant = tensors.next() != 0};
    if (!std::isfinite(tensor.min) || !std::isfinite(tensor.max) || tensor.min > tensor.max) {
      fail("is damaged: it has the range {} to {}", tensor.min, tensor.max);
    }
    const int64_t bins = tensors.next();
    tensor.histogram = Histogram(keys.take(bins), counts.take(bins));
    for (int64_t channels = tensors.next(); channels > 0; --channels) {
      tensor.channels.push_back({channel_ranges.next(), channel_ranges.next()});
    }
  }
  for (ColumnReader<int64_t> blocked(arrays, "blocked"); !blocked.done();) {
    const TensorRef tensor = next_tensor(model, blocked);
    const OpRef op{SubgraphId(blocked.next()), OpId(blocked.next())};
    if (!contents.obstacles.contains(op)) fail("is damaged: it names an op that it does not list");
    contents.blocked[tensor] = op;
  }
  return Statistics(std::move(contents));
}

}  // namespace

void save_statistics(const Model& model, const Statistics& statistics,
                     const std::filesystem::path& path) {
  std::vector<int64_t> tensors;
  std::vector<float> ranges;
  std::vector<float> channel_ranges;
  std::vector<Buffer> keys;
  std::vector<Buffer> counts;
  int64_t bins = 0;
  for (const auto& [ref, tensor] : statistics.contents().tensors) {
    const Histogram& histogram = tensor.histogram;
    tensors.insert(
        tensors.end(),
        {ref.subgraph.value, ref.tensor.value, static_cast<int64_t>(tensor.negative_infinities),
         static_cast<int64_t>(tensor.positive_infinities), tensor.min_sample, tensor.max_sample,
         tensor.constant, std::ssize(histogram.keys()), std::ssize(tensor.channels)});
    ranges.insert(ranges.end(), {tensor.min, tensor.max});
    for (const auto [min, max] : tensor.channels)
      channel_ranges.insert(channel_ranges.end(), {min, max});
    keys.push_back(view_of(histogram.keys()));
    counts.push_back(view_of(histogram.counts()));
    bins += std::ssize(histogram.keys());
  }
  std::vector<int64_t> blocked;
  for (const auto& [ref, op] : statistics.contents().blocked) {
    blocked.insert(blocked.end(),
                   {ref.subgraph.value, ref.tensor.value, op.subgraph.value, op.op.value});
  }
  write_npz(
      path,
      {about_text(model, statistics.contents()),
       table_of("tensors", tensors, 9),
       table_of("ranges", ranges, 2),
       table_of("channel_ranges", channel_ranges, 2),
       {"bin_keys", DataType::INT16, to_shape(std::array{bins}), joined(std::move(keys))},
       {"bin_counts", DataType::UINT64, to_shape(std::array{bins}), joined(std::move(counts))},
       table_of("blocked", blocked, 4)});
}

Statistics load_statistics(const Model& model, const std::vector<std::filesystem::path>& paths) {
  Statistics all;
  std::string hash;
  for (const std::filesystem::path& path : paths) {
    about_file(path, [&] {
      const InputFile file(path);
      std::array<char, 2> start{};
      if (file.size() >= start.size()) file.read(0, std::as_writable_bytes(std::span(start)));
      if (start != std::array{'P', 'K'}) {
        if (file.size() > kMostRangesBytes) fail("is too large to be a file of ranges");
        all = merge(all, import_aeq_ranges(model, file.read_all()));
        return;
      }
      if (hash.empty()) hash = hash_of(model);
      all = merge(all, read_own_file(model, hash, read_arrays(path)));
    });
  }
  return all;
}

}  // namespace ql
