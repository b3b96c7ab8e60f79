#include "core/data/input_metadata.h"

#include <zip.h>

#include <QString>
#include <QTextStream>
#include <cmath>

#include "core/format/attachments.h"
#include "schema/metadata_generated.h"

namespace ql {
namespace {

constexpr uint64_t kMostMetadataBytes = 16 << 20;

template <class List>
auto* item_at(const List* list, int32_t index) {
  return list != nullptr && index < static_cast<int64_t>(list->size()) ? list->Get(index) : nullptr;
}

bool copy_channels(const flatbuffers::Vector<float>* from, std::array<float, 3>& to) {
  if (from == nullptr || (from->size() != 1 && from->size() != 3)) return false;
  for (uint32_t i = 0; i < 3; ++i) to[i] = from->Get(i % from->size());
  return std::ranges::all_of(to, [](float value) { return std::isfinite(value); });
}

std::optional<ImageOptions> normalisation_of(const schema::metadata::TensorMetadata& input) {
  if (input.process_units() == nullptr) return std::nullopt;
  for (const auto* unit : *input.process_units()) {
    const auto* given = unit->options_as_NormalizationOptions();
    ImageOptions options;
    if (given != nullptr && copy_channels(given->mean(), options.mean) &&
        copy_channels(given->std(), options.deviation) &&
        std::ranges::count(options.deviation, 0) == 0) {
      return options;
    }
  }
  return std::nullopt;
}

std::optional<int> sample_rate_of(const schema::metadata::TensorMetadata& input) {
  const auto* sound =
      input.content() != nullptr ? input.content()->properties_as_AudioProperties() : nullptr;
  if (sound == nullptr || sound->sample_rate() <= 0) return std::nullopt;
  return sound->sample_rate();
}

std::vector<std::string> lines_of(const QByteArray& text) {
  std::vector<std::string> lines;
  QTextStream stream(text);
  for (QString line; stream.readLineInto(&line);) lines.push_back(line.trimmed().toStdString());
  return lines;
}

}  // namespace

InputMetadata input_metadata(const Model& model, SubgraphId id) {
  const auto entry = std::ranges::find(model.metadata, "TFLITE_METADATA", &Metadata::name);
  if (entry == model.metadata.end()) return {};
  if (model.buffers[entry->buffer].size() > kMostMetadataBytes) return {};
  const auto bytes = model.buffers[entry->buffer].read_all<uint8_t>();
  flatbuffers::Verifier verifier(bytes.data(), bytes.size());
  if (!schema::metadata::VerifyModelMetadataBuffer(verifier)) return {};
  const auto* subgraph =
      item_at(schema::metadata::GetModelMetadata(bytes.data())->subgraph_metadata(), id.value);
  const auto* input = subgraph != nullptr ? item_at(subgraph->input_tensor_metadata(), 0) : nullptr;
  if (input == nullptr) return {};
  return {normalisation_of(*input), sample_rate_of(*input)};
}

std::vector<std::vector<std::string>> attached_lists(const Model& model) {
  if (model.attachments.files.empty() || model.attachments.archive.size() > kMostMetadataBytes)
    return {};
  const Bytes bytes = attachments_at(model.attachments, 0);
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  const std::unique_ptr<zip_t, decltype(&zip_discard)> archive(
      zip_open_from_source(source, ZIP_RDONLY, nullptr), zip_discard);
  if (!archive) {
    zip_source_free(source);
    return {};
  }
  std::vector<std::vector<std::string>> lists;
  uint64_t unpacked = 0;
  for (const Attachments::File& file : model.attachments.files) {
    if (!file.name.ends_with(".txt") || (unpacked += file.size) > kMostMetadataBytes) continue;
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> entry(
        zip_fopen(archive.get(), file.name.c_str(), 0), zip_fclose);
    QByteArray text(static_cast<qsizetype>(file.size), '\0');
    if (entry && zip_fread(entry.get(), text.data(), file.size) == text.size())
      lists.push_back(lines_of(text));
  }
  return lists;
}

}  // namespace ql
