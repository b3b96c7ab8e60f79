#include "widgets/dialogs/photos_dialog.h"

#include <QFormLayout>
#include <QLabel>
#include <QLineEdit>
#include <QPainter>
#include <QPushButton>

#include "core/support/text.h"
#include "widgets/common/controls.h"
#include "widgets/common/sheet.h"
#include "widgets/common/wording.h"

namespace ql::ui {
namespace {

using Channels3 = std::array<float, 3>;

constexpr int kThumbnail = 104;
constexpr int kThumbnails = 4;
constexpr int kThumbnailGap = 6;
constexpr QSize kStrip((kThumbnail + kThumbnailGap) * kThumbnails - kThumbnailGap, kThumbnail);

struct Scaling {
  const char* name;
  Channels3 mean;
  Channels3 deviation;
};

constexpr std::array<Scaling, 4> kScalings = {{
    {"0 to 1", {0, 0, 0}, {255, 255, 255}},
    {"−1 to 1", {127.5F, 127.5F, 127.5F}, {127.5F, 127.5F, 127.5F}},
    {"0 to 255", {0, 0, 0}, {1, 1, 1}},
    {"ImageNet's mean and deviation", {123.675F, 116.28F, 103.53F}, {58.395F, 57.12F, 57.375F}},
}};

QString channels_text(const Channels3& values) {
  const bool alike = values[0] == values[1] && values[1] == values[2];
  return shown(fmt::format("{}", fmt::join(std::span(values).first(alike ? 1 : 3), ", ")));
}

std::optional<Channels3> parse_channels(const QString& text) {
  const QStringList parts = text.split(',');
  if (parts.size() != 1 && parts.size() != 3) return std::nullopt;
  Channels3 values{};
  for (int i = 0; i < 3; ++i) {
    bool valid = false;
    values[i] = parts[i % parts.size()].toFloat(&valid);
    if (!valid || !std::isfinite(values[i])) return std::nullopt;
  }
  return values;
}

QImage thumbnails(const std::vector<std::filesystem::path>& files, const ImageInput& input,
                  bool crop, double ratio) {
  QImage strip(kStrip * ratio, QImage::Format_ARGB32_Premultiplied);
  strip.setDevicePixelRatio(ratio);
  strip.fill(Qt::transparent);
  QPainter painter(&strip);
  const QSize size =
      QSize(input.width, input.height).scaled(kThumbnail, kThumbnail, Qt::KeepAspectRatio);
  painter.setRenderHint(QPainter::SmoothPixmapTransform, input.width > kThumbnail);
  for (int i = 0; i < std::min<int64_t>(kThumbnails, std::ssize(files)); ++i) {
    const std::vector<uint8_t> pixels = read_pixels(files[i], input, crop);
    painter.drawImage(
        QRect({i * (kThumbnail + kThumbnailGap), 0}, size),
        QImage(pixels.data(), input.width, input.height, 3 * input.width, QImage::Format_RGB888));
  }
  return strip;
}

}  // namespace

PhotosDialog::PhotosDialog(const Model& model, SubgraphId subgraph, const DataSource& source,
                           QWidget* parent)
    : QDialog(parent),
      path_(source.path),
      input_(image_input(model.subgraphs[subgraph]).value_or(ImageInput())),
      fit_(new ChoiceBox("Fit")),
      order_(new ChoiceBox("Channel order")),
      scaling_(new ChoiceBox("Pixel values")),
      mean_(new QLineEdit),
      deviation_(new QLineEdit),
      span_(plain_label({}, true)),
      preview_(new QLabel),
      count_(plain_label("Reading…")),
      accept_(push_button(
          "Use the photos", [this] { accept(); }, true)) {
  setAttribute(Qt::WA_DeleteOnClose);
  setWindowTitle("Photos");
  const std::optional<ImageOptions> declared = declared_image_options(model, subgraph);
  options_ = source.options.images.value_or(declared.value_or(ImageOptions()));
  QLabel* origin = plain_label(
      declared
          ? "The model says how its pixels are scaled, and that is filled in."
          : "The model does not say how its pixels are scaled. Choose what it was trained with, "
            "or its ranges will be wrong.",
      true);
  origin->setVisible(!source.options.images);
  for (QLabel* label : {origin, count_}) label->setWordWrap(true);
  preview_->setFixedSize(kStrip);
  scaling_->setPlaceholderText("as below");
  accept_->setDefault(true);

  auto* buttons = new QHBoxLayout;
  buttons->addStretch(1);
  buttons->addWidget(push_button("Cancel", [this] { reject(); }));
  buttons->addWidget(accept_);
  auto* form = new QFormLayout(this);
  form->setContentsMargins(16, 16, 16, 16);
  form->addRow(count_);
  form->addRow(preview_);
  form->addRow(origin);
  form->addRow("Fit", fit_);
  form->addRow("Channel order", order_);
  form->addRow("Pixel values", scaling_);
  form->addRow("Subtract", mean_);
  form->addRow("Then divide by", deviation_);
  form->addRow("", span_);
  form->addRow(buttons);
  order_->setEnabled(input_.channels == 3);
  for (QLineEdit* line : {mean_, deviation_})
    connect(line, &QLineEdit::textEdited, this, &PhotosDialog::read_numbers);
  connect(&reading_, &Job::failed, count_, &QLabel::setText);
  show_options();
  update_preview();
}

void PhotosDialog::show_options() {
  const auto flag = [this](const char* text, bool ImageOptions::*field, bool value) {
    const auto take = [=, this] {
      options_.*field = value;
      show_options();
      update_preview();
    };
    return Choice{text, take, options_.*field == value};
  };
  fit_->set_choices({flag("Stretch the whole photo", &ImageOptions::crop, false),
                     flag("Crop to the middle", &ImageOptions::crop, true)});
  order_->set_choices(
      {flag("RGB", &ImageOptions::bgr, false), flag("BGR", &ImageOptions::bgr, true)});
  mean_->setText(channels_text(options_.mean));
  deviation_->setText(channels_text(options_.deviation));
  show_span();
}

void PhotosDialog::read_numbers() {
  const auto mean = parse_channels(mean_->text());
  const auto deviation = parse_channels(deviation_->text());
  if (!mean || !deviation || std::ranges::count(*deviation, 0) > 0) {
    accept_->setEnabled(false);
    return span_->setText("Give one number or three, and do not divide by zero.");
  }
  options_.mean = *mean;
  options_.deviation = *deviation;
  show_span();
}

void PhotosDialog::show_span() {
  std::vector<Choice> choices;
  for (const Scaling& scaling : kScalings) {
    const auto take = [this, &scaling] {
      options_.mean = scaling.mean;
      options_.deviation = scaling.deviation;
      show_options();
    };
    choices.push_back({scaling.name, take,
                       options_.mean == scaling.mean && options_.deviation == scaling.deviation});
  }
  scaling_->set_choices(std::move(choices));
  const auto value = [&](float pixel) {
    return number((pixel - options_.mean[0]) / options_.deviation[0]);
  };
  span_->setText("Black becomes " + value(0) + " and white " + value(255) + '.');
  accept_->setEnabled(true);
}

void PhotosDialog::update_preview() {
  reading_.start(
      [path = path_, input = input_, crop = options_.crop, ratio = devicePixelRatioF()](Progress&) {
        const std::vector<std::filesystem::path> files = image_files(path);
        return std::pair(std::ssize(files), thumbnails(files, input, crop, ratio));
      },
      [this](const std::pair<int64_t, QImage>& found) {
        count_->setText(
            shown(fmt::format("{} in {}, resized to {}×{}", count_of(found.first, "photo"),
                              path_.filename().string(), input_.width, input_.height)));
        preview_->setPixmap(QPixmap::fromImage(found.second));
      });
}

}  // namespace ql::ui
