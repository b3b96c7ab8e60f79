#include "core/data/images.h"

#include <QFile>
#include <QtGui/QImageReader>

#include "core/data/arrays.h"
#include "core/support/text.h"
#include "schema/metadata_generated.h"

namespace ql {
namespace {

constexpr std::array kImageExtensions = {".jpg", ".jpeg", ".png", ".bmp", ".ppm", ".pgm"};
constexpr int32_t kLongestImageSide = 16'384;
constexpr uint64_t kMostMetadataBytes = 16 << 20;

bool is_image_name(const std::filesystem::path& file) {
  const std::string extension = file.extension();
  return !file.filename().string().starts_with('.') &&
         std::ranges::any_of(kImageExtensions, [&](const char* known) {
           return equal_ignoring_case(extension, known);
         });
}

template <class List>
auto* item_at(const List* list, int32_t index) {
  return list != nullptr && index < static_cast<int64_t>(list->size()) ? list->Get(index) : nullptr;
}

bool copy_channels(const flatbuffers::Vector<float>* from, std::array<float, 3>& to) {
  if (from == nullptr || (from->size() != 1 && from->size() != 3)) return false;
  for (uint32_t i = 0; i < 3; ++i) to[i] = from->Get(i % from->size());
  return std::ranges::all_of(to, [](float value) { return std::isfinite(value); });
}

std::optional<ImageOptions> normalisation_in(const Buffer& metadata, SubgraphId id) {
  if (metadata.size() > kMostMetadataBytes) return std::nullopt;
  const auto bytes = metadata.read_all<uint8_t>();
  flatbuffers::Verifier verifier(bytes.data(), bytes.size());
  if (!schema::metadata::VerifyModelMetadataBuffer(verifier)) return std::nullopt;
  const auto* subgraph =
      item_at(schema::metadata::GetModelMetadata(bytes.data())->subgraph_metadata(), id.value);
  const auto* input = subgraph != nullptr ? item_at(subgraph->input_tensor_metadata(), 0) : nullptr;
  if (input == nullptr || input->process_units() == nullptr) return std::nullopt;
  for (const auto* unit : *input->process_units()) {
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

Value photo_value(const std::filesystem::path& file, const Shape& shape, const ImageInput& input,
                  const ImageOptions& options) {
  const std::vector<uint8_t> pixels = read_pixels(file, input, options.crop);
  Value value(DataType::FLOAT32, shape);
  const std::span<float> out = value.writable<float>();
  const int64_t area = int64_t{input.height} * input.width;
  for (int channel = 0; channel < input.channels; ++channel) {
    const int colour = options.bgr ? 2 - channel : channel;
    for (int64_t i = 0; i < area; ++i) {
      out[input.planar ? channel * area + i : i * input.channels + channel] =
          (static_cast<float>(pixels[3 * i + colour]) - options.mean[channel]) /
          options.deviation[channel];
    }
  }
  return value;
}

}  // namespace

std::optional<ImageInput> image_input(const Subgraph& subgraph) {
  if (subgraph.inputs.size() != 1 || !subgraph.inputs.front().valid()) return std::nullopt;
  const Tensor& tensor = subgraph.tensors[subgraph.inputs.front()];
  if (held_type(tensor.type) != DataType::FLOAT32 && !tensor.is_quantized()) return std::nullopt;
  Shape shape = tensor.shape;
  if (shape.size() > 2 && shape.front() == 1) shape.erase(shape.begin());
  if (shape.size() == 2) shape.push_back(1);
  if (shape.size() != 3) return std::nullopt;
  const auto is_colour = [](int32_t length) { return length == 1 || length == 3; };
  const ImageInput input = is_colour(shape[2]) ? ImageInput{shape[0], shape[1], shape[2]}
                                               : ImageInput{shape[1], shape[2], shape[0], true};
  const auto [shorter, longer] = std::minmax(input.height, input.width);
  if (!is_colour(input.channels) || shorter < 2 || longer > kLongestImageSide) return std::nullopt;
  return input;
}

std::optional<ImageOptions> declared_image_options(const Model& model, SubgraphId id) {
  const Subgraph& subgraph = model.subgraphs[id];
  if (!image_input(subgraph)) return std::nullopt;
  const Tensor& input = subgraph.tensors[subgraph.inputs.front()];
  const Quantization& parameters = input.quantization;
  if (input.is_quantized() && type_bits(input.type) == 8 && parameters.scales.size() == 1 &&
      parameters.zero_points.size() == 1 && parameters.scales.front() > 0) {
    ImageOptions options;
    options.mean.fill(static_cast<float>(parameters.zero_points.front()) +
                      (is_signed_integer(input.type) ? 128.0F : 0.0F));
    options.deviation.fill(1 / parameters.scales.front());
    return options;
  }
  const auto entry = std::ranges::find(model.metadata, "TFLITE_METADATA", &Metadata::name);
  return entry == model.metadata.end() ? std::nullopt
                                       : normalisation_in(model.buffers[entry->buffer], id);
}

std::vector<std::filesystem::path> image_files(const std::filesystem::path& path) {
  namespace files = std::filesystem;
  std::error_code error;
  if (!files::is_directory(path, error)) {
    return is_image_name(path) ? std::vector{path} : std::vector<files::path>();
  }
  std::vector<files::path> found;
  files::recursive_directory_iterator entry(path, files::directory_options::skip_permission_denied,
                                            error);
  for (; !error && entry != files::recursive_directory_iterator(); entry.increment(error)) {
    if (entry->path().filename().string().starts_with('.')) entry.disable_recursion_pending();
    if (std::error_code ignored; is_image_name(*entry) && entry->is_regular_file(ignored)) {
      found.push_back(*entry);
    }
  }
  if (error) throw FileError(path, "cannot be read: " + error.message());
  std::ranges::sort(found);
  return found;
}

bool holds_photos(const std::filesystem::path& path) {
  std::error_code not_a_folder;
  for (const auto& entry : std::filesystem::directory_iterator(path, not_a_folder)) {
    if (is_array_name(entry)) return false;
  }
  return !image_files(path).empty();
}

std::vector<uint8_t> read_pixels(const std::filesystem::path& file, const ImageInput& input,
                                 bool crop) {
  QImageReader reader(QFile::decodeName(file.c_str()));
  reader.setAutoTransform(true);
  reader.setDecideFormatFromContent(true);
  QImage photo = reader.read().convertToFormat(QImage::Format_RGB32);
  if (photo.isNull()) {
    throw FileError(file,
                    "cannot be read as a picture: " + reader.errorString().toLower().toStdString());
  }
  const QSize size(input.width, input.height);
  if (crop) {
    const QSize kept = size.scaled(photo.size(), Qt::KeepAspectRatio).expandedTo({1, 1});
    const QSize cut = (photo.size() - kept) / 2;
    photo = photo.copy({QPoint(cut.width(), cut.height()), kept});
  }
  photo = photo.scaled(size, Qt::IgnoreAspectRatio, Qt::SmoothTransformation);
  if (input.channels == 1) photo.convertTo(QImage::Format_Grayscale8);
  photo.convertTo(QImage::Format_RGB888);
  if (photo.isNull()) throw std::bad_alloc();
  std::vector<uint8_t> pixels;
  for (int row = 0; row < input.height; ++row) {
    pixels.insert(pixels.end(), photo.constScanLine(row),
                  photo.constScanLine(row) + 3 * input.width);
  }
  return pixels;
}

std::vector<SampleSource> image_sources(const Model& model, SubgraphId id,
                                        const std::filesystem::path& path,
                                        std::optional<ImageOptions> options) {
  const Subgraph& subgraph = model.subgraphs[id];
  const std::optional<ImageInput> input = image_input(subgraph);
  if (!input)
    throw FileError(path, "holds photos, but the model does not take one image as its input");
  if (!options) options = declared_image_options(model, id);
  if (!options) {
    throw FileError(path,
                    "holds photos, but the model does not say how to scale their pixels; "
                    "add them in the window and save a project, or give .npy data");
  }
  std::vector<SampleSource> sources;
  for (const std::filesystem::path& file : image_files(path)) {
    const auto read = [file, shape = subgraph.tensors[subgraph.inputs.front()].shape,
                       input = *input, options = *options](int64_t) {
      return std::vector{photo_value(file, shape, input, options)};
    };
    sources.push_back({.name = file, .subgraph = id, .count = 1, .read = read});
  }
  if (sources.empty()) throw FileError(path, "has no photos in it");
  return sources;
}

}  // namespace ql
