#pragma once

#include <QWidget>

#include "widgets/common/selection.h"
#include "widgets/common/snapshot.h"

namespace ql::ui {

class Sheet;

/// A view of the document. It is given values and answers with requests; it changes nothing.
/// While it is hidden it does no work.
class Panel : public QWidget {
  Q_OBJECT

 public:
  explicit Panel(const QString& title);

  /// `snapshot` has a model.
  void present(const Snapshot& snapshot, const Selection& selection);
  /// For its tab: the title, and a count where that is news.
  virtual QString caption() const { return windowTitle(); }

 Q_SIGNALS:
  /// The graph should also bring it into view.
  void selection_requested(const ql::ui::Selection& selection);
  void link_followed(const ql::Phrase::Link& target);
  void edit_requested(const ql::RecipeEdit& edit);
  void settings_requested(const ql::Settings& settings, const QString& description);
  /// Ops to mark on the graph for the moment.
  void highlight_requested(const std::vector<ql::OpId>& ops);

 protected:
  /// What differs from the last time it was refreshed.
  struct Changes {
    bool model = false;
    bool snapshot = false;
    /// The assessment, or the colours that it is shown in.
    bool plan = false;
    bool selection = false;
    bool theme = false;
  };

  virtual void refresh(Changes changes) = 0;

  /// The title, with `count` after it unless that is 0.
  QString with_count(size_t count) const;
  /// A sheet that fills the panel, with its links and fixes passed on.
  Sheet* fill_with_sheet();

  const Snapshot& snapshot() const { return snapshot_; }
  const Selection& selection() const { return selection_; }
  const Model& model() const { return snapshot_.model(); }
  const Subgraph& subgraph() const { return model().subgraphs[selection_.subgraph]; }

  void showEvent(QShowEvent* event) override;
  void changeEvent(QEvent* event) override;

 private:
  void catch_up();

  Snapshot snapshot_;
  Selection selection_;
  Changes pending_;
};

}  // namespace ql::ui
