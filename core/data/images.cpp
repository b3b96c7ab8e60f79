#include "core/data/images.h"

#include <QFile>
#include <QtGui/QColorSpace>
#include <QtGui/QImageReader>
#include <cmath>
#include <mutex>

#include "core/data/data_files.h"
#include "core/data/input_metadata.h"
#include "core/support/input_file.h"

namespace ql {
namespace {

constexpr int32_t kLongestImageSide = 16'384;
constexpr int64_t kMostPhotoPixels = 250'000'000;

/// Whether a JPEG file lacks the mark that ends its picture. Qt would fill the rest with grey.
bool is_cut_jpeg(std::string_view file) {
  const auto byte = [&](size_t at) { return static_cast<uint8_t>(file[at]); };
  // The segments before the scan are stepped over, since a thumbnail has an end of its own.
  size_t at = 2;
  while (at + 4 <= file.size() && byte(at) == 0xff && byte(at + 1) != 0xda)
    at += byte(at + 1) == 0xff ? 1 : 2 + 256 * byte(at + 2) + byte(at + 3);
  return file.find("\xff\xd9", at) == std::string_view::npos;
}

/// Upright and at the input's size, in 16 bits a channel if it has more than 8. Alpha is dropped.
QImage fitted_photo(const std::filesystem::path& file, const ImageInput& input, bool crop) {
  check_data_file(file);
  QImageReader reader(QFile::decodeName(file.c_str()));
  reader.setAutoTransform(true);
  reader.setDecideFormatFromContent(true);
  if (int64_t{reader.size().width()} * reader.size().height() > kMostPhotoPixels)
    throw FileError(file, fmt::format("has more than {} pixels", kMostPhotoPixels));
  if (reader.format() == "jpeg" && is_cut_jpeg(InputFile(file).read_all()))
    throw FileError(file, "is cut short");
  // Qt's own limit is less than what a phone's camera makes.
  static std::once_flag raised;
  std::call_once(raised, QImageReader::setAllocationLimit, kMostPhotoPixels * 8 >> 20);
  QImage photo = reader.read();
  if (photo.isNull()) {
    throw FileError(file,
                    "cannot be read as a picture: " + reader.errorString().toLower().toStdString());
  }
  const bool deep = photo.depth() > 32 || photo.format() == QImage::Format_Grayscale16;
  const bool grey = photo.isGrayscale() && photo.depth() <= 16;
  // Values are taken as stored, as Pillow and TensorFlow take them.
  photo.setColorSpace({});
  if (deep) photo.convertTo(QImage::Format_RGBA64);
  photo.convertTo(deep ? QImage::Format_RGBX64 : QImage::Format_RGB32);
  const QSize size(input.width, input.height);
  if (crop) {
    const QSize kept = size.scaled(photo.size(), Qt::KeepAspectRatio).expandedTo({1, 1});
    const QSize cut = (photo.size() - kept) / 2;
    photo = photo.copy({QPoint(cut.width(), cut.height()), kept});
  }
  photo = photo.scaled(size, Qt::IgnoreAspectRatio, Qt::SmoothTransformation);
  if (input.channels == 1 && !grey)
    photo.convertTo(deep ? QImage::Format_Grayscale16 : QImage::Format_Grayscale8);
  photo.convertTo(QImage::Format_RGBX64);
  if (photo.isNull()) throw std::bad_alloc();
  return photo;
}

/// Red, green and blue, each from 0 to 255.
std::vector<float> pixels_of(const QImage& photo) {
  std::vector<float> pixels;
  pixels.reserve(size_t{3} * photo.width() * photo.height());
  for (int row = 0; row < photo.height(); ++row) {
    const auto* first = reinterpret_cast<const QRgba64*>(photo.constScanLine(row));
    for (const QRgba64 pixel : std::span(first, photo.width())) {
      for (const uint16_t value : {pixel.red(), pixel.green(), pixel.blue()})
        pixels.push_back(static_cast<float>(value) / 257);
    }
  }
  return pixels;
}

Value photo_value(const std::filesystem::path& file, const Shape& shape, const ImageInput& input,
                  const ImageOptions& options) {
  const std::vector<float> pixels = pixels_of(fitted_photo(file, input, options.crop));
  Value value(DataType::FLOAT32, shape);
  const std::span<float> out = value.writable<float>();
  const int64_t area = int64_t{input.height} * input.width;
  for (int channel = 0; channel < input.channels; ++channel) {
    const int colour = options.bgr ? 2 - channel : channel;
    for (int64_t i = 0; i < area; ++i) {
      out[input.planar ? channel * area + i : i * input.channels + channel] =
          (pixels[3 * i + colour] - options.mean[channel]) / options.deviation[channel];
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
  return input_metadata(model, id).normalisation;
}

std::vector<std::filesystem::path> image_files(const std::filesystem::path& path) {
  DataFiles found = data_files_at(path);
  if (found.kind != DataKind::kPhotos) found.files.clear();
  return std::move(found.files);
}

bool holds_photos(const std::filesystem::path& path) { return !image_files(path).empty(); }

std::vector<uint8_t> read_pixels(const std::filesystem::path& file, const ImageInput& input,
                                 bool crop) {
  std::vector<uint8_t> bytes;
  std::ranges::transform(pixels_of(fitted_photo(file, input, crop)), std::back_inserter(bytes),
                         [](float value) { return static_cast<uint8_t>(std::lround(value)); });
  return bytes;
}

std::vector<SampleSource> image_sources(const Model& model, SubgraphId id,
                                        const std::filesystem::path& path,
                                        std::optional<ImageOptions> options) {
  const Subgraph& subgraph = model.subgraphs[id];
  const std::optional<ImageInput> input = image_input(subgraph);
  if (!input)
    throw FileError(path, "holds photos, but the model does not take one image as its input");
  if (!options) options = declared_image_options(model, id);
  if (!options)
    throw DataQuestion(path,
                       {"holds photos, but the model does not say how to scale their pixels"});
  std::vector<SampleSource> sources;
  for (const std::filesystem::path& file : image_files(path)) {
    const auto read = [file, shape = subgraph.tensors[subgraph.inputs.front()].shape,
                       input = *input, options = *options](int64_t) {
      return std::vector{photo_value(file, shape, input, options)};
    };
    sources.push_back({.name = file, .subgraph = id, .count = 1, .read = read});
  }
  return sources;
}

}  // namespace ql
