#pragma once

#include "core/passes/pass.h"
#include "core/pipeline/project.h"
#include "widgets/common/job.h"
#include "widgets/common/panel.h"

class QLabel;
class QPushButton;

namespace ql::ui {

class ChoiceBox;
class Table;
class TableModel;

/// The engine's passes, each with what it would change and what it would leave alone.
class PassesPanel : public Panel {
  Q_OBJECT

 public:
  PassesPanel();

  /// Those that the model on show has been through.
  void set_applied(const std::vector<PassStep>& passes) { applied_ = passes; }
  QString caption() const override { return with_count(applied_.size()); }

 Q_SIGNALS:
  void pass_requested(const ql::PassStep& step);

 protected:
  void refresh(Changes changes) override;

 private:
  struct Preview {
    /// The changes first.
    std::vector<PassNote> notes;
    int64_t changes = 0;
    /// Of the file that would result.
    uint64_t bytes = 0;
    /// Why the pass refuses the model.
    QString fault;
  };
  using Previews = std::vector<std::shared_ptr<const Preview>>;

  static Preview preview_of(const Model& model, const PassStep& step);
  PassStep step(size_t pass) const;
  void start_previews();
  void show_passes(Previews previews);
  void show_chosen();

  TableModel* pass_rows_;
  Table* passes_;
  TableModel* note_rows_;
  Table* notes_;
  QLabel* summary_;
  ChoiceBox* io_choice_;
  QPushButton* apply_;
  std::vector<PassStep> applied_;
  std::optional<DataType> io_;
  /// Of the first passes, as far as they are made.
  Previews previews_;
  std::shared_ptr<const Preview> listed_;
  /// None until the user picks one; till then it is the first that would change something.
  std::optional<size_t> picked_;
  size_t chosen_ = 0;
  Job previewing_{this};
};

}  // namespace ql::ui
