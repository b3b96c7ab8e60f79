#include "widgets/dialogs/values_dialog.h"

#include <QBoxLayout>
#include <QDialog>
#include <QHeaderView>
#include <QLabel>
#include <QPushButton>
#include <QTableView>

#include "core/data/npy.h"
#include "core/model/constants.h"
#include "core/support/output_file.h"
#include "widgets/common/controls.h"
#include "widgets/common/job.h"
#include "widgets/common/sheet.h"
#include "widgets/common/theme.h"
#include "widgets/common/wording.h"
#include "widgets/dialogs/file_dialogs.h"
#include "widgets/plots/series_plot.h"

namespace ql::ui {
namespace {

constexpr int64_t kMostScalesPlotted = 20'000;
/// A header view keeps some bytes for each row and column, so longer axes are wrapped.
constexpr int64_t kMostSections = 1 << 20;
constexpr uint64_t kSavePiece = 4 << 20;

/// The last axis across and all the others down.
class ArrayModel : public QAbstractTableModel {
 public:
  ArrayModel(Array array, QObject* parent)
      : QAbstractTableModel(parent), array_(std::move(array)), count_(element_count(array_.shape)) {
    const int64_t last = array_.shape.size() > 1 ? std::max(array_.shape.back(), 1) : 1;
    const bool wrapped = last > kMostSections || count_ / last > kMostSections;
    columns_ = wrapped ? std::max<int64_t>(16, count_ / kMostSections + 1) : last;
  }

  int rowCount(const QModelIndex& parent) const override {
    return parent.isValid() ? 0 : static_cast<int>((count_ + columns_ - 1) / columns_);
  }
  int columnCount(const QModelIndex& parent) const override {
    return parent.isValid() ? 0 : static_cast<int>(columns_);
  }

  QVariant data(const QModelIndex& index, int role) const override {
    const int64_t position = index.row() * columns_ + index.column();
    if (role == Qt::TextAlignmentRole) return {Qt::AlignRight | Qt::AlignVCenter};
    if (role != Qt::DisplayRole || position >= count_) return {};
    try {
      const Value value = array_.read(position, {1});
      if (value.type() != DataType::FLOAT32) return QString::number(value.integers().front());
      return QString::number(value.as<float>().front(), 'g', 6);
    } catch (const Error&) {
      return "unreadable";
    }
  }

  /// A row is headed by the index of its first value.
  QVariant headerData(int section, Qt::Orientation orientation, int role) const override {
    if (role != Qt::DisplayRole) return {};
    if (orientation == Qt::Horizontal) return section;
    QStringList place;
    int64_t rest = section * columns_;
    for (auto length = array_.shape.rbegin(); length != array_.shape.rend() && *length > 0;
         ++length) {
      place.prepend(QString::number(rest % *length));
      rest /= *length;
    }
    return '[' + place.join(", ") + ']';
  }

 private:
  Array array_;
  int64_t count_;
  int64_t columns_;
};

Array array_of(const Model& model, TensorRef constant) {
  const Tensor& tensor = model.tensor(constant);
  const bool whole =
      is_integer(tensor.type) && !tensor.is_quantized() && type_bits(tensor.type) >= 8;
  if (whole) return {{}, tensor.type, tensor.shape, dense_data(model, constant)};
  return {{}, DataType::FLOAT32, tensor.shape, real_data(model, constant)};
}

void save_array(const Array& array, const std::filesystem::path& path, Progress& progress) {
  const Buffer contents = encode_npy(array);
  OutputFile file(path);
  for (uint64_t offset = 0; offset < contents.size(); offset += kSavePiece) {
    progress.check();
    Bytes piece(std::min(kSavePiece, contents.size() - offset));
    contents.read(offset, piece);
    file.write_at(offset, piece);
  }
  file.commit();
}

class ArrayDialog : public QDialog {
 public:
  ArrayDialog(const QString& title, std::filesystem::path model_file, std::function<Array()> fetch,
              bool plotted, QWidget* parent)
      : QDialog(parent->window()),
        model_file_(std::move(model_file)),
        status_(plain_label("Reading…", true)) {
    setAttribute(Qt::WA_DeleteOnClose);
    setWindowTitle(title);
    resize(680, 480);
    auto* table = new QTableView;
    table->verticalHeader()->setDefaultSectionSize(fontMetrics().height() + 6);
    auto* plot = plotted ? new SeriesPlot("scale") : nullptr;
    QPushButton* save = push_button("Save as .npy…", [this] { ask_and_save(); });
    save->setEnabled(false);
    status_->setWordWrap(true);
    auto* buttons = new QHBoxLayout;
    buttons->addWidget(status_, 1);
    buttons->addWidget(save);
    buttons->addWidget(push_button("Close", [this] { close(); }));
    auto* column = new QVBoxLayout(this);
    if (plotted) column->addWidget(plot, 2);
    column->addWidget(table, 3);
    column->addLayout(buttons);
    connect(&job_, &Job::failed, status_, &QLabel::setText);
    job_.start(
        [fetch = std::move(fetch), plotted](Progress&) {
          Array array = fetch();
          const auto count =
              static_cast<int32_t>(std::min(element_count(array.shape), kMostScalesPlotted));
          const Value first = array.read(0, {plotted ? count : std::min(count, 1)});
          QList<double> values;
          if (plotted) values = {first.as<float>().begin(), first.as<float>().end()};
          return std::pair(std::move(array), values);
        },
        [=, this](std::pair<Array, QList<double>> result) {
          array_ = std::move(result.first);
          table->setModel(new ArrayModel(array_, table));
          if (plotted) plot->show_series({{{}, theme().accent, result.second}});
          status_->setText(shown(format_shape(array_.shape)).replace('x', "×"));
          save->setEnabled(true);
        });
  }

 private:
  void ask_and_save() {
    ask_where_to_save(
        this, "Save the values", "NumPy array (*.npy)", "values.npy", [this](const auto& path) {
          status_->setText("Saving…");
          job_.start(
              [array = array_, path, inputs = std::array{model_file_}](Progress& progress) {
                refuse_to_overwrite(path, inputs);
                save_array(array, path, progress);
                return "Saved " + shown(path.filename().string());
              },
              std::bind_front(&QLabel::setText, status_));
        });
  }

  std::filesystem::path model_file_;
  QLabel* status_;
  Array array_;
  Job job_{this};
};

}  // namespace

void show_values(const std::shared_ptr<const Model>& model, TensorRef constant, QWidget* parent) {
  const QString title =
      "Values of " + tensor_title(model->subgraphs[constant.subgraph], constant.tensor);
  (new ArrayDialog(
       title, model->path(), [=] { return array_of(*model, constant); }, false, parent))
      ->show();
}

void show_scales(const std::shared_ptr<const Model>& model, TensorRef tensor, QWidget* parent) {
  const auto fetch = [=] {
    const Quantization& parameters = model->tensor(tensor).quantization;
    if (parameters.blocks) {
      if (!parameters.blocks->scales.valid()) fail("the tensor names no scales");
      return array_of(*model, {tensor.subgraph, parameters.blocks->scales});
    }
    const auto count = static_cast<int32_t>(parameters.scales.size());
    return Array{{}, DataType::FLOAT32, {count}, Buffer::of(parameters.scales)};
  };
  const QString title =
      "Scales of " + tensor_title(model->subgraphs[tensor.subgraph], tensor.tensor);
  (new ArrayDialog(title, model->path(), fetch, true, parent))->show();
}

}  // namespace ql::ui
