#include "widgets/graph/picture.h"

#include <QBuffer>
#include <QImage>
#include <QPainter>
#include <QSvgGenerator>

#include "core/support/error.h"
#include "core/support/output_file.h"
#include "core/support/text.h"
#include "widgets/graph/painting.h"

namespace ql::ui {
namespace {

constexpr double kPictureMargin = 24;
/// Edge labels reach this far past the last box.
constexpr int32_t kLabelOverhang = 60;
constexpr double kLongestSide = 30'000;
constexpr double kMostPixels = 40e6;

}  // namespace

void write_picture(const Scene& scene, const std::filesystem::path& path) {
  const bool svg = equal_ignoring_case(path.extension().string(), ".svg");
  if (!svg && !equal_ignoring_case(path.extension().string(), ".png")) {
    throw FileError(path, "a picture's name must end in .png or .svg");
  }
  layout::Rect bounds = scene.diagram->layout.bounds;
  bounds.right += kLabelOverhang;
  const QSizeF full = to_qt(bounds).size() + QSizeF(1, 1);
  const double zoom = svg ? 1
                          : std::min({1.5, kLongestSide / std::max(full.width(), full.height()),
                                      std::sqrt(kMostPixels / full.width() / full.height())});
  const double least_width = std::min(full.width() * 0.12, 1000.0);
  const QSizeF graph(std::max(full.width() * zoom, least_width), full.height() * zoom);
  const QSizeF legend = legend_size(scene.overlay->colouring);
  const QSize size = QSizeF(graph.width() + legend.width() + 3 * kPictureMargin,
                            std::max(graph.height(), legend.height()) + 2 * kPictureMargin)
                         .toSize();
  const auto paint = [&](QPaintDevice& device) {
    QPainter painter(&device);
    const Theme& colours = light_theme();
    painter.fillRect(QRect({}, size), colours.surface);
    const QSizeF viewport = graph + 2 * QSizeF(kPictureMargin, kPictureMargin);
    paint_scene(painter, scene, Camera::fitting(bounds, viewport, kPictureMargin, zoom), colours);
    paint_legend(painter, scene.overlay->colouring,
                 {viewport.width(), kPictureMargin + legend.height()}, colours);
  };

  QBuffer file;
  if (svg) {
    QSvgGenerator generator;
    generator.setOutputDevice(&file);
    generator.setSize(size);
    generator.setViewBox(QRect({}, size));
    generator.setTitle("Model graph");
    generator.setDescription("Drawn by Quantloupe");
    paint(generator);
  } else {
    QImage image(size, QImage::Format_RGB32);
    if (image.isNull()) throw FileError(path, "there is not enough memory for the picture");
    paint(image);
    image.save(&file, "PNG");
  }
  write_file(path, {file.data().constData(), static_cast<size_t>(file.data().size())});
}

}  // namespace ql::ui
