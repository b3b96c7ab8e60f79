#include "widgets/dialogs/inputs_dialog.h"

#include <QBoxLayout>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>

#include "core/pipeline/input_data.h"
#include "widgets/common/controls.h"
#include "widgets/common/sheet.h"
#include "widgets/common/theme.h"
#include "widgets/common/wording.h"
#include "widgets/dialogs/file_dialogs.h"
#include "widgets/dialogs/photos_dialog.h"

namespace ql::ui {
namespace {

bool is_image(const Model& model, const EntryPoint& entry, size_t input) {
  return image_input(input_alone(model, entry, input).subgraphs.front()).has_value();
}

}  // namespace

std::optional<SubgraphId> entry_with_an_image_input(const Model& model) {
  for (const EntryPoint& entry : entry_points(model)) {
    for (size_t i = 0; entry.inputs.size() > 1 && i < entry.inputs.size(); ++i) {
      if (is_image(model, entry, i)) return entry.subgraph;
    }
  }
  return std::nullopt;
}

InputsDialog::InputsDialog(std::shared_ptr<const PreparedModel> model, std::vector<DataSource> data,
                           SubgraphId entry, std::filesystem::path photos, QWidget* parent)
    : QDialog(parent),
      model_(std::move(model)),
      data_(std::move(data)),
      photos_(std::move(photos)),
      entries_(entry_points(model_->model())),
      signatures_(new ChoiceBox("Signature")),
      sheet_(new Sheet),
      accept_(push_button(
          "Use the data", [this] { gather(); }, true)) {
  setAttribute(Qt::WA_DeleteOnClose);
  setWindowTitle("Data for each input");
  resize(620, 300);
  sheet_->setStyleSheet("ql--ui--Sheet { border: 1px solid " + theme().border.name() + "; }");
  accept_->setDefault(true);
  QLabel* note = plain_label(
      "The n-th sample of each input is run with the n-th of the others, and photos go by the "
      "order of their names. An input with a single sample uses it every time.",
      true);
  note->setWordWrap(true);
  auto* buttons = new QHBoxLayout;
  buttons->addStretch(1);
  buttons->addWidget(push_button("Cancel", [this] { reject(); }));
  buttons->addWidget(accept_);
  auto* column = new QVBoxLayout(this);
  column->setContentsMargins(16, 16, 16, 16);
  column->setSpacing(10);
  column->addWidget(signatures_);
  column->addWidget(sheet_, 1);
  column->addWidget(note);
  column->addLayout(buttons);
  signatures_->setVisible(entries_.size() > 1);
  connect(&sorting_, &Job::failed, note, &QLabel::setText);
  const auto wanted = std::ranges::find(entries_, entry, &EntryPoint::subgraph);
  show_entry(wanted == entries_.end() ? 0 : wanted - entries_.begin());
}

bool InputsDialog::is_for_entry(const DataSource& source) const {
  const std::string& signature = source.options.signature;
  return !source.input.empty() && (signature.empty() || signature == entry().key) &&
         find_port(entry().inputs, source.input);
}

void InputsDialog::show_entry(size_t index) {
  entry_ = index;
  std::vector<Choice> choices;
  for (size_t i = 0; i < entries_.size(); ++i) {
    choices.push_back({"Signature " + subgraph_title(model_->model(), entries_[i].subgraph),
                       [=, this] { show_entry(i); }, i == index});
  }
  signatures_->set_choices(std::move(choices));
  const Subgraph& graph = model_->model().subgraphs[entry().subgraph];
  paths_.clear();
  sheet_->begin(false);
  for (size_t i = 0; i < entry().inputs.size(); ++i) {
    const bool image = is_image(model_->model(), entry(), i);
    const Tensor& tensor = graph.tensors[graph.inputs[i]];
    QLineEdit* line = paths_.emplace_back(new QLineEdit);
    line->setAccessibleName(shown(entry().inputs[i].name));
    line->setPlaceholderText(image ? "Photos, or an .npy or .npz file" : "An .npy or .npz file");
    for (const DataSource& source : data_) {
      if (is_for_entry(source) && find_port(entry().inputs, source.input) == i)
        line->setText(to_qt(source.path));
    }
    if (image && !photos_.empty()) line->setText(to_qt(std::exchange(photos_, {})));
    connect(line, &QLineEdit::textChanged, this, &InputsDialog::update_button);
    sheet_->paragraph("<b>" + brief(entry().inputs[i].name).toHtmlEscaped() + "</b> &nbsp;" +
                      faint(shape_text(tensor) + ' ' + escaped(type_name(tensor.type))));
    sheet_->add(path_row(line));
  }
  sheet_->finish();
  update_button();
  const auto open = std::ranges::find(paths_, QString(), &QLineEdit::text);
  if (open != paths_.end()) (*open)->setFocus();
}

QWidget* InputsDialog::path_row(QLineEdit* line) {
  const auto take = [line](const std::filesystem::path& path) { line->setText(to_qt(path)); };
  const QString title = "Data for " + line->accessibleName();
  auto* widget = new QWidget;
  auto* row = new QHBoxLayout(widget);
  row->setContentsMargins({});
  row->addWidget(line, 1);
  row->addWidget(push_button("File…", [=, this] {
    ask_for_file(this, title,
                 "Samples (*.npz *.npy *.jpg *.jpeg *.png *.bmp *.tif *.tiff *.webp *.wav *.flac "
                 "*.ogg *.csv *.tsv *.raw *.bin);;All files (*)",
                 take);
  }));
  row->addWidget(push_button("Folder…", [=, this] { ask_for_folder(this, title, take); }));
  return widget;
}

void InputsDialog::update_button() {
  accept_->setEnabled(!paths_.empty() &&
                      std::ranges::count(paths_, QString(), &QLineEdit::text) == 0);
}

void InputsDialog::gather() {
  std::vector<DataSource> sources;
  sources.reserve(paths_.size());
  for (size_t i = 0; i < paths_.size(); ++i) {
    sources.push_back({std::filesystem::absolute(to_path(paths_[i]->text())).lexically_normal(),
                       {.signature = entries_.size() > 1 ? entry().key : ""},
                       entry().inputs[i].name});
  }
  sorting_.start(
      [sources](Progress&) {
        std::vector<size_t> photos;
        for (size_t i = 0; i < sources.size(); ++i) {
          if (holds_photos(sources[i].path)) photos.push_back(i);
        }
        return photos;
      },
      [this, sources, index = entry_](std::vector<size_t> photos) {
        if (index == entry_) ask_about_photos(sources, std::move(photos));
      });
}

void InputsDialog::ask_about_photos(std::vector<DataSource> sources, std::vector<size_t> photos) {
  // For an input that is no image, loading says why photos do not fit.
  std::erase_if(photos, [&](size_t input) { return !is_image(model_->model(), entry(), input); });
  if (photos.empty()) {
    std::erase_if(data_, std::bind_front(&InputsDialog::is_for_entry, this));
    data_.insert(data_.end(), sources.begin(), sources.end());
    return accept();
  }
  const size_t input = photos.front();
  for (const DataSource& before : data_) {
    if (is_for_entry(before) && before.input == sources[input].input)
      sources[input].options.images = before.options.images;
  }
  auto* dialog = new PhotosDialog(input_alone(model_->model(), entry(), input), SubgraphId(0),
                                  sources[input], this);
  dialog->setWindowTitle("Photos for " + brief(sources[input].input));
  connect(dialog, &QDialog::accepted, this, [=, this]() mutable {
    sources[input].options.images = dialog->options();
    ask_about_photos(sources, {photos.begin() + 1, photos.end()});
  });
  dialog->open();
}

}  // namespace ql::ui
