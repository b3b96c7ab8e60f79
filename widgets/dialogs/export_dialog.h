#pragma once

#include <QDialog>

#include "core/pipeline/project.h"
#include "widgets/common/snapshot.h"

class QCheckBox;
class QLabel;
class QLineEdit;
class QSpinBox;

namespace ql::ui {

class ChoiceBox;
class Sheet;

/// The files that an export writes. The recipe, the report and the C array go beside the model.
struct ExportFiles {
  std::filesystem::path model;
  bool with_recipe = false;
  bool with_report = false;
  bool with_c_array = false;
  bool strip_names = false;

  std::filesystem::path recipe() const;
  std::filesystem::path report() const;
  ExportOptions options() const;
};

/// The last look before writing: the interface's types, the target, what checking the result
/// found, and the command that does the same.
class ExportDialog : public QDialog {
  Q_OBJECT

 public:
  ExportDialog(const ExportFiles& suggestion, QWidget* parent);

  /// `project_file` is empty unless the project is saved as it stands. `fault` is why there is no
  /// outcome, if that is known.
  void present(const Snapshot& snapshot, const Project& project,
               const std::filesystem::path& project_file, const QString& fault);
  ExportFiles files() const;

 Q_SIGNALS:
  void settings_requested(const ql::Settings& settings, const QString& description);
  void edit_requested(const ql::RecipeEdit& edit);
  void link_followed(const ql::Phrase::Link& target);

 private:
  void show_findings(const QString& fault);
  void show_destination();

  Snapshot snapshot_;
  Project project_;
  std::filesystem::path project_file_;
  bool blocked_ = true;
  ChoiceBox* io_;
  ChoiceBox* target_;
  Sheet* findings_;
  QLineEdit* path_;
  QCheckBox* recipe_;
  QCheckBox* report_;
  QCheckBox* c_array_;
  QCheckBox* strip_names_;
  QSpinBox* ram_;
  QLineEdit* command_;
  QLabel* note_;
  QPushButton* export_;
};

/// The command line that writes the same bytes. It names the project where options cannot say it
/// all, and otherwise the recipe's preset or file.
std::string export_command(const Project& project, const std::filesystem::path& project_file,
                           const ExportFiles& files);

}  // namespace ql::ui
