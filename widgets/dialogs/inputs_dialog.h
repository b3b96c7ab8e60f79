#pragma once

#include <QDialog>

#include "core/data/entry_points.h"
#include "core/pipeline/project.h"
#include "core/plan/prepared_model.h"
#include "widgets/common/job.h"

class QLineEdit;

namespace ql::ui {

class ChoiceBox;
class Sheet;

/// Asks for a file or a folder for each input of one signature, and then how photos among them are
/// read.
class InputsDialog : public QDialog {
  Q_OBJECT

 public:
  /// It starts with what `data` has for the inputs of `entry`, and with `photos` for the first
  /// input that is an image.
  InputsDialog(std::shared_ptr<const PreparedModel> model, std::vector<DataSource> data,
               SubgraphId entry, std::filesystem::path photos, QWidget* parent);

  /// Once accepted: the data that it was given, with the chosen sources in place of that
  /// signature's.
  const std::vector<DataSource>& chosen_data() const { return data_; }

 private:
  const EntryPoint& entry() const { return entries_[entry_]; }
  bool is_for_entry(const DataSource& source) const;
  void show_entry(size_t index);
  QWidget* path_row(QLineEdit* line);
  void update_button();
  void gather();
  /// `photos` are positions in `sources`, which has one source for each input.
  void ask_about_photos(std::vector<DataSource> sources, std::vector<size_t> photos);

  std::shared_ptr<const PreparedModel> model_;
  std::vector<DataSource> data_;
  std::filesystem::path photos_;
  std::vector<EntryPoint> entries_;
  size_t entry_ = 0;
  ChoiceBox* signatures_;
  Sheet* sheet_;
  std::vector<QLineEdit*> paths_;
  QPushButton* accept_;
  Job sorting_{this};
};

/// The first entry point with an image among several inputs, if there is one.
std::optional<SubgraphId> entry_with_an_image_input(const Model& model);

}  // namespace ql::ui
