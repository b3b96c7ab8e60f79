#include "app/gui/file_commands.h"

#include <QDir>
#include <QMessageBox>
#include <QSettings>

#include "app/gui/example.h"
#include "app/gui/stream_offer.h"
#include "core/data/entry_points.h"
#include "core/recipe/aeq_export.h"
#include "core/recipe/recipe_json.h"
#include "core/support/output_file.h"
#include "widgets/common/wording.h"
#include "widgets/dialogs/file_dialogs.h"
#include "widgets/dialogs/inputs_dialog.h"
#include "widgets/dialogs/photos_dialog.h"

namespace ql::ui {
namespace {

constexpr int kMostRecentFiles = 6;
constexpr int kMostLinesLeftOut = 16;
constexpr auto kRecipeFilter = "Recipe (*.json)";

QMessageBox* message_box(QWidget* parent, const QString& title, const QString& text,
                         QMessageBox::StandardButtons buttons) {
  auto* box = new QMessageBox(QMessageBox::NoIcon, title, {}, buttons, parent);
  box->setAttribute(Qt::WA_DeleteOnClose);
  box->setTextFormat(Qt::PlainText);
  box->setText(text);
  return box;
}

std::optional<EntryPoint> entry_for_photos(const Model& model, SubgraphId preferred) {
  std::optional<EntryPoint> found;
  for (EntryPoint& entry : entry_points(model)) {
    if (image_input(model.subgraphs[entry.subgraph]) && (!found || entry.subgraph == preferred)) {
      found = std::move(entry);
    }
  }
  return found;
}

}  // namespace

FileCommands::FileCommands(Document& document, QWidget* window)
    : QObject(window), document_(document), window_(window) {
  const auto keep = [this] {
    recovery_.keep(document_.undo_stack().isClean() ? std::nullopt
                                                    : std::optional(document_.project()));
  };
  connect(&document.undo_stack(), &QUndoStack::indexChanged, this, keep);
  connect(&document.undo_stack(), &QUndoStack::cleanChanged, this, keep);
  connect(&document, &Document::opened, this, &FileCommands::remember);
  connect(&document, &Document::asked, this, &FileCommands::ask_about);
  connect(&sorting_, &Job::failed, &document, &Document::failed);
}

void FileCommands::ask_and_open() {
  ask_for_file(window_, "Open", "Models and projects (*.tflite *.litertlm *.qloupe);;All files (*)",
               [this](const auto& path) { open({path}); });
}

void FileCommands::open(const OpenRequest& request) {
  settle_unsaved_edits([=, this] {
    recovery_.supersede(request.recovering ? request.path : "");
    document_.open(request);
  });
}

void FileCommands::open_example() {
  try {
    open(example_request());
  } catch (const Error& error) {
    Q_EMIT document_.failed(shown(error.what()));
  }
}

void FileCommands::settle_unsaved_edits(const std::function<void()>& proceed) {
  if (document_.undo_stack().isClean()) return proceed();
  const QString name = shown(document_.project().model.filename().string());
  QMessageBox* box = message_box(window_, "Unsaved edits",
                                 "Save the recipe and data for " + name + " as a project?",
                                 QMessageBox::Save | QMessageBox::Discard | QMessageBox::Cancel);
  connect(box, &QMessageBox::finished, this, [=, this](int answer) {
    if (answer == QMessageBox::Save) save(proceed);
    if (answer == QMessageBox::Discard) proceed();
  });
  box->open();
}

void FileCommands::take_dropped(const std::vector<std::filesystem::path>& paths) {
  const auto is_document = [](const auto& path) {
    return is_project_path(path) || path.extension() == ".tflite" ||
           path.extension() == ".litertlm";
  };
  OpenRequest request;
  for (const auto& path : paths) {
    if (is_document(path)) {
      request.path = path;
    } else if (path.extension() == ".json") {
      request.recipe = path;
    } else {
      request.data.push_back(path);
    }
  }
  if (!request.path.empty()) return open(request);
  if (!document_.is_open()) return open({paths.front()});
  request.data.empty() ? document_.load_recipe(request.recipe) : add_data(request.data);
}

void FileCommands::ask_and_add_files() {
  ask_for_files(window_, "Add data",
                "Samples (*.npz *.npy *.jpg *.jpeg *.png *.bmp *.tif *.tiff *.webp *.wav *.flac "
                "*.ogg *.csv *.tsv *.raw *.bin);;All files (*)",
                std::bind_front(&FileCommands::add_data, this));
}

void FileCommands::ask_and_add_folder() {
  ask_for_folder(window_, "Add a folder of samples",
                 [this](const auto& path) { add_data({path}); });
}

void FileCommands::add_data(const std::vector<std::filesystem::path>& paths) {
  sorting_.start(
      [paths, model = document_.snapshot().prepared](Progress&) {
        std::vector<bool> are_photos;
        are_photos.reserve(paths.size());
        for (const auto& path : paths) are_photos.push_back(holds_photos(path));
        return std::pair(are_photos, find_stream_offer(model->model(), paths.front()));
      },
      [=, this](const std::pair<std::vector<bool>, std::optional<StreamOffer>>& found) {
        const auto& [are_photos, stream] = found;
        std::vector<DataSource> data = document_.project().data;
        std::vector<size_t> photos;
        for (size_t i = 0; i < paths.size(); ++i) {
          const auto path = std::filesystem::absolute(paths[i]);
          if (std::ranges::count(data, path, &DataSource::path) > 0) continue;
          if (are_photos[i]) photos.push_back(data.size());
          data.push_back({path, {.feeds = stream ? stream->feeds : std::vector<std::string>()}});
        }
        const auto add = [=, this] {
          set_data_with_photos(data, photos, "Add " + shown(paths.front().filename().string()));
        };
        stream ? offer_stream(window_, *stream, add) : add();
      });
}

void FileCommands::set_data_with_photos(std::vector<DataSource> data,
                                        const std::vector<size_t>& photos,
                                        const QString& description) {
  const Model& model = document_.snapshot().model();
  const std::optional<EntryPoint> entry = entry_for_photos(model, document_.selection().subgraph);
  if (!photos.empty() && !entry) {
    if (const std::optional<SubgraphId> shared = entry_with_an_image_input(model))
      return ask_for_each_input(*shared, data[photos.front()].path);
  }
  // Without an image input, loading says why photos do not fit.
  if (photos.empty() || !entry) return document_.set_data(data, description);
  auto* dialog = new PhotosDialog(model, entry->subgraph, data[photos.front()], window_);
  const std::string signature = model.signatures.size() > 1 ? entry->key : "";
  connect(dialog, &QDialog::accepted, this, [=, this]() mutable {
    for (const size_t i : photos) {
      if (!data[i].options.images) data[i].options.signature = signature;
      data[i].options.images = dialog->options();
    }
    document_.set_data(data, description);
  });
  dialog->open();
}

void FileCommands::ask_for_each_input(SubgraphId entry, const std::filesystem::path& photos) {
  auto* dialog = new InputsDialog(document_.snapshot().prepared, document_.project().data, entry,
                                  photos, window_);
  connect(dialog, &QDialog::accepted, this,
          [=, this] { document_.set_data(dialog->chosen_data(), "Set the data of each input"); });
  dialog->open();
}

void FileCommands::adjust_photos(size_t source) {
  set_data_with_photos(document_.project().data, {source}, "Change how photos are read");
}

void FileCommands::set_sequences(bool on) {
  std::vector<DataSource> data = document_.project().data;
  for (DataSource& source : data) source.options.sequences = on && !source.options.images;
  document_.set_data(data, on ? "Take each file as a sequence" : "Take each sample alone");
}

void FileCommands::remove_data(size_t source) {
  std::vector<DataSource> data = document_.project().data;
  const DataSource gone = data.at(source);
  data.erase(data.begin() + static_cast<ptrdiff_t>(source));
  std::erase_if(data, [&](const DataSource& other) {
    return !gone.input.empty() && !other.input.empty() &&
           other.options.signature == gone.options.signature;
  });
  document_.set_data(data, "Remove " + shown(gone.path.filename().string()));
}

void FileCommands::ask_and_load_recipe() {
  ask_for_file(window_, "Load a recipe", kRecipeFilter,
               std::bind_front(&Document::load_recipe, &document_));
}

void FileCommands::ask_and_save_recipe(bool for_aeq) {
  ask_where_to_save(
      window_, "Save the recipe", kRecipeFilter, suggestion(".recipe.json"),
      [=, this](const auto& path) {
        const Recipe& recipe = document_.project().settings.recipe;
        const AeqExport saved = for_aeq ? export_for_aeq(recipe) : AeqExport{format_recipe(recipe)};
        document_.write_aside(path, [path, json = saved.json] { write_file(path, json); });
        if (saved.left_out.empty()) return;
        QStringList lines = {"AI Edge Quantizer cannot take all of this recipe.\n"};
        for (const std::string& sentence : saved.left_out) lines << shown(sentence);
        message_box(window_, "Left out", lines.mid(0, kMostLinesLeftOut).join('\n'),
                    QMessageBox::Close)
            ->open();
      });
}

void FileCommands::save(const std::function<void()>& then) {
  document_.project_file().empty() ? ask_and_save(then)
                                   : document_.save(document_.project_file(), then);
}

void FileCommands::ask_and_save(const std::function<void()>& then) {
  ask_where_to_save(window_, "Save the project", "Quantloupe project (*.qloupe)",
                    suggestion(".qloupe"), [=, this](std::filesystem::path path) {
                      // Its extension is what tells a project from a model.
                      if (!is_project_path(path)) path += ".qloupe";
                      document_.save(path, then);
                    });
}

void FileCommands::ask_and_export() {
  if (std::exchange(exported_for_, document_.project().model) != exported_for_) {
    last_export_.model =
        suggestion(document_.bundle() != nullptr ? "_quantized.litertlm" : "_quantized.tflite");
  }
  auto* dialog = new ExportDialog(last_export_, window_);
  const auto present = [=, this] {
    dialog->present(document_.snapshot(), document_.project(),
                    document_.undo_stack().isClean() ? document_.project_file() : "",
                    document_.quantize_fault());
  };
  connect(&document_, &Document::changed, dialog, present);
  connect(dialog, &ExportDialog::settings_requested, &document_, &Document::set_settings);
  connect(dialog, &ExportDialog::edit_requested, &document_, &Document::edit);
  connect(dialog, &ExportDialog::settings_requested, &document_, &Document::quantize);
  connect(dialog, &ExportDialog::edit_requested, &document_, &Document::quantize);
  connect(dialog, &ExportDialog::link_followed, this, &FileCommands::link_followed);
  connect(dialog, &QDialog::accepted, this,
          [=, this] { document_.export_files(last_export_ = dialog->files()); });
  document_.quantize();
  present();
  dialog->open();
}

std::filesystem::path FileCommands::suggestion(const char* ending) const {
  const std::filesystem::path& model = document_.project().model;
  // Nobody would look for their files in the example's folder.
  const bool is_example = model.parent_path() == own_folder("example");
  return (is_example ? to_path(QDir::homePath()) : model.parent_path()) /
         (model.stem().string() + ending);
}

void FileCommands::remember(const std::filesystem::path& path) {
  if (path.parent_path() == own_folder("example")) return;
  QSettings settings;
  QStringList recent = settings.value("recent").toStringList();
  recent.removeAll(to_qt(path));
  recent.prepend(to_qt(path));
  settings.setValue("recent", recent.mid(0, kMostRecentFiles));
}

std::vector<Choice> FileCommands::recent_files() {
  std::vector<Choice> choices;
  for (const QString& name : QSettings().value("recent").toStringList()) {
    const std::filesystem::path path = to_path(name);
    choices.push_back({.text = shown(path.filename().string(), 70),
                       .take = [=, this] { open({path}); },
                       .help = shown(path.string())});
  }
  return choices;
}

std::vector<Choice> FileCommands::recoverable_edits() {
  std::vector<Choice> choices;
  for (const Recovery::Orphan& orphan : Recovery::orphans()) {
    choices.push_back(
        {.text = "Recover the edits to " + shown(orphan.model.filename().string(), 50),
         .take = [=, this] { open({.path = orphan.file, .recovering = true}); },
         .help = shown(orphan.model.string())});
  }
  return choices;
}

}  // namespace ql::ui
