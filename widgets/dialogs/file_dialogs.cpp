#include "widgets/dialogs/file_dialogs.h"

#include <QFileDialog>

#include "widgets/common/wording.h"

namespace ql::ui {
namespace {

QFileDialog* file_dialog(QWidget* parent, const QString& title, const QString& filters,
                         QFileDialog::FileMode mode, PathsChosen chosen) {
  auto* dialog = new QFileDialog(parent, title, {}, filters);
  dialog->setAttribute(Qt::WA_DeleteOnClose);
  dialog->setFileMode(mode);
  QObject::connect(dialog, &QDialog::accepted, parent, [dialog, chosen = std::move(chosen)] {
    std::vector<std::filesystem::path> paths;
    for (const QString& file : dialog->selectedFiles()) paths.push_back(to_path(file));
    if (!paths.empty()) chosen(paths);
  });
  return dialog;
}

PathsChosen first_of(PathChosen chosen) {
  return [chosen = std::move(chosen)](const auto& paths) { chosen(paths.front()); };
}

}  // namespace

void ask_for_file(QWidget* parent, const QString& title, const QString& filters,
                  PathChosen chosen) {
  file_dialog(parent, title, filters, QFileDialog::ExistingFile, first_of(std::move(chosen)))
      ->open();
}

void ask_for_files(QWidget* parent, const QString& title, const QString& filters,
                   PathsChosen chosen) {
  file_dialog(parent, title, filters, QFileDialog::ExistingFiles, std::move(chosen))->open();
}

void ask_for_folder(QWidget* parent, const QString& title, PathChosen chosen) {
  file_dialog(parent, title, {}, QFileDialog::Directory, first_of(std::move(chosen)))->open();
}

void ask_where_to_save(QWidget* parent, const QString& title, const QString& filters,
                       const std::filesystem::path& suggestion, PathChosen chosen) {
  QFileDialog* dialog =
      file_dialog(parent, title, filters, QFileDialog::AnyFile, first_of(std::move(chosen)));
  dialog->setAcceptMode(QFileDialog::AcceptSave);
  dialog->setDefaultSuffix(to_qt(suggestion.extension()));
  dialog->selectFile(to_qt(suggestion));
  dialog->open();
}

}  // namespace ql::ui
