#pragma once

#include <QTimer>
#include <map>

#include "widgets/common/job.h"
#include "widgets/common/panel.h"
#include "widgets/graph/graph_view.h"
#include "widgets/graph/overlay.h"

class QButtonGroup;
class QLabel;

namespace ql::ui {

class ChoiceBox;

/// The graph with its breadcrumbs and switches. It has the diagram laid out, keeps what is folded,
/// and translates between the opened file's indices and those of the exported graph.
class GraphPanel : public Panel {
  Q_OBJECT

 public:
  GraphPanel();

  GraphView& view() const { return *view_; }
  Job& layout_job() { return layout_; }

  /// Once its subgraph is laid out, unfolding what hides it.
  void reveal_selection();
  void highlight(const std::vector<OpId>& ops);
  void set_colour_by(ColourBy by);
  /// Puts the switch back on the graph that is on show.
  void stop_awaiting_outcome();
  void fold_all();
  void unfold_all();
  /// The innermost scope around the selection.
  void fold_selection();
  void select_scope();
  void select_same_type();

 Q_SIGNALS:
  /// Unlike selection_requested(), it is in view already.
  void picked(const ql::ui::Selection& selection);
  /// The exported graph was asked for, and there is none for these settings.
  void outcome_needed();
  /// The same for colours by sensitivity.
  void sensitivity_needed();

 protected:
  void refresh(Changes changes) override;

 private:
  QLayout* make_header();
  Stage stage() const;
  /// Shows the diagram that the state calls for, having it laid out first if need be.
  void update_diagram();
  void show_diagram(std::shared_ptr<const layout::Diagram> diagram);
  void update_breadcrumbs();
  void activate(layout::NodeId node);
  /// The diagram on show, if it is of the selection's subgraph.
  const layout::Diagram* diagram() const;
  layout::ScopeId common_scope() const;
  Selection to_shown(const Selection& opened) const;
  Selection to_opened(const Selection& shown) const;

  GraphView* view_;
  ChoiceBox* subgraphs_;
  QLabel* breadcrumbs_;
  ChoiceBox* colours_;
  QButtonGroup* stages_;
  ColourBy colour_by_ = ColourBy::kKind;
  /// By path, which holds for the exported graph too.
  std::map<SubgraphId, std::set<std::string>> folded_;
  layout::DiagramRequest requested_;
  std::shared_ptr<const Assessment> announced_;
  bool reveal_pending_ = false;
  QTimer highlight_timer_;
  Job layout_{this};
};

}  // namespace ql::ui
