#include "core/data/samples.h"

#include <algorithm>

namespace ql {

Samples::Samples(std::vector<SampleSource> sources) {
  std::vector<Piece> pieces;
  for (SampleSource& source : sources) {
    const int64_t count = source.count;
    if (count == 0) continue;
    pieces.push_back({size_, std::make_shared<const SampleSource>(std::move(source)), 0, count});
    size_ += count;
  }
  pieces_ = std::make_shared<const std::vector<Piece>>(std::move(pieces));
}

Samples Samples::of(std::vector<std::vector<Value>> inputs, std::vector<int64_t> labels) {
  SampleSource source{.name = "sample", .count = std::ssize(inputs), .labels = std::move(labels)};
  source.read = [inputs = std::move(inputs)](int64_t index) { return inputs[index]; };
  return Samples({std::move(source)});
}

const Samples::Piece& Samples::piece(int64_t index) const {
  if (index < 0 || index >= size_) fail("there is no sample {} among {}", index, size_);
  return *std::prev(std::ranges::upper_bound(*pieces_, index, {}, &Piece::start));
}

int64_t Samples::index_in_source(int64_t index) const {
  const Piece& found = piece(index);
  return found.first + index - found.start;
}

const SampleSource& Samples::source(int64_t index) const { return *piece(index).source; }

std::vector<Value> Samples::inputs(int64_t index) const {
  return source(index).read(index_in_source(index));
}

bool Samples::has_labels() const {
  return !empty() && std::ranges::none_of(
                         *pieces_, [](const Piece& each) { return each.source->labels.empty(); });
}

std::optional<int64_t> Samples::label(int64_t index) const {
  const std::vector<int64_t>& labels = source(index).labels;
  if (labels.empty()) return std::nullopt;
  return labels[index_in_source(index)];
}

std::string Samples::name(int64_t index) const {
  return fmt::format("{}[{}]", source(index).name, index_in_source(index));
}

std::vector<std::string> Samples::notes() const {
  std::vector<std::string> all;
  for (const Piece& each : *pieces_) std::ranges::copy(each.source->notes, std::back_inserter(all));
  return all;
}

std::vector<Samples::Sequence> Samples::sequences() const {
  std::vector<Sequence> all;
  for (const Piece& each : *pieces_) {
    const int64_t length = each.source->is_sequence ? each.count : 1;
    for (int64_t first = each.start; first < each.start + each.count; first += length) {
      all.push_back({first, first + length});
    }
  }
  return all;
}

Samples Samples::subset(std::span<const int64_t> indices) const {
  Samples chosen;
  std::vector<Piece> pieces;
  for (const int64_t index : indices) {
    const std::shared_ptr<const SampleSource>& from = piece(index).source;
    const int64_t position = index_in_source(index);
    if (pieces.empty() || pieces.back().source != from ||
        pieces.back().first + pieces.back().count != position) {
      pieces.push_back({chosen.size_, from, position, 0});
    }
    ++pieces.back().count;
    ++chosen.size_;
  }
  chosen.pieces_ = std::make_shared<const std::vector<Piece>>(std::move(pieces));
  return chosen;
}

Samples Samples::spread(int64_t count) const {
  if (count >= size_) return *this;
  const std::vector<Sequence> all = sequences();
  const int64_t taken = std::min(count, std::ssize(all));
  std::vector<int64_t> indices;
  for (int64_t i = 0; i < taken; ++i) {
    const auto [first, last] = all[i * std::ssize(all) / taken];
    for (int64_t index = first; index < std::min(last, first + count / taken); ++index) {
      indices.push_back(index);
    }
  }
  return subset(indices);
}

}  // namespace ql
