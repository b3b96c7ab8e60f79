#pragma once

#include <QDialog>

#include "core/data/images.h"
#include "core/pipeline/project.h"
#include "widgets/common/job.h"

class QLabel;
class QLineEdit;

namespace ql::ui {

class ChoiceBox;

/// Asks how photos are to become an input, and shows the first ones as the model will get them.
class PhotosDialog : public QDialog {
  Q_OBJECT

 public:
  /// `subgraph` has an image input. Options that `source` lacks come from the model's metadata.
  PhotosDialog(const Model& model, SubgraphId subgraph, const DataSource& source, QWidget* parent);

  const ImageOptions& options() const { return options_; }

 private:
  void show_options();
  void read_numbers();
  void show_span();
  void update_preview();

  std::filesystem::path path_;
  ImageInput input_;
  ImageOptions options_;
  ChoiceBox* fit_;
  ChoiceBox* order_;
  ChoiceBox* scaling_;
  QLineEdit* mean_;
  QLineEdit* deviation_;
  QLabel* span_;
  QLabel* preview_;
  QLabel* count_;
  QPushButton* accept_;
  Job reading_{this};
};

}  // namespace ql::ui
