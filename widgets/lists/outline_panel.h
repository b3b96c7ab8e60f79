#pragma once

#include "widgets/common/job.h"
#include "widgets/common/panel.h"

class QLineEdit;
class QStackedWidget;

namespace ql::ui {

class OutlineModel;
class Table;
class TableModel;

/// The subgraph's scopes as a tree; while something is typed, the ops and tensors of the whole
/// model whose name or type it matches, as text or as a regex.
class OutlinePanel : public Panel {
  Q_OBJECT

 public:
  OutlinePanel();

  void start_finding();

 protected:
  void refresh(Changes changes) override;

 private:
  /// An op, or else a tensor.
  struct Match {
    SubgraphId subgraph;
    OpId op;
    TensorId tensor;
  };

  static std::vector<Match> search(const PreparedModel& model, const QString& text,
                                   Progress& progress);
  void find();
  void show_matches(std::vector<Match> matches);
  void go_to_match(int row);
  void mark_selection();

  QLineEdit* query_;
  OutlineModel* outline_;
  Table* tree_;
  TableModel* found_;
  Table* results_;
  QStackedWidget* pages_;
  std::vector<Match> matches_;
  SubgraphId outlined_;
  Job outlining_{this};
  Job finding_{this};
};

}  // namespace ql::ui
