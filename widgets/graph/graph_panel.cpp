#include "widgets/graph/graph_panel.h"

#include <QBoxLayout>
#include <QButtonGroup>
#include <QLabel>
#include <QTextDocumentFragment>
#include <QToolButton>

#include "widgets/common/controls.h"
#include "widgets/common/sheet.h"
#include "widgets/common/wording.h"

namespace ql::ui {
namespace {

using layout::ScopeId;
using layout::Scopes;

constexpr int kHighlightMilliseconds = 2500;
constexpr int kMostCrumbs = 8;

}  // namespace

GraphPanel::GraphPanel()
    : Panel("Graph"),
      view_(new GraphView),
      subgraphs_(new ChoiceBox("Subgraph")),
      breadcrumbs_(new QLabel),
      colours_(new ChoiceBox("Colour by")),
      stages_(new QButtonGroup(this)) {
  setBackgroundRole(QPalette::Window);
  auto* column = new QVBoxLayout(this);
  column->setContentsMargins({});
  column->setSpacing(0);
  column->addLayout(make_header());
  column->addWidget(view_, 1);
  set_colour_by(ColourBy::kKind);
  highlight_timer_.setSingleShot(true);
  connect(&highlight_timer_, &QTimer::timeout, this, [this] { view_->set_highlight({}); });
  connect(view_, &GraphView::selection_requested, this, [this](const Selection& shown) {
    if (diagram() != nullptr) Q_EMIT picked(to_opened(shown));
  });
  connect(view_, &GraphView::node_activated, this, &GraphPanel::activate);
}

QLayout* GraphPanel::make_header() {
  auto* row = new QHBoxLayout;
  row->setContentsMargins(8, 3, 6, 3);
  row->setSpacing(2);
  subgraphs_->setMaximumWidth(170);
  breadcrumbs_->setAccessibleName("Breadcrumbs");
  breadcrumbs_->setTextFormat(Qt::RichText);
  breadcrumbs_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  connect(breadcrumbs_, &QLabel::linkActivated, this, [this](const QString& link) {
    const int number = link.mid(1).toInt();
    if (link.startsWith('g')) {
      const std::optional<OpRef> caller = snapshot().prepared->caller(SubgraphId(number));
      if (caller) Q_EMIT selection_requested(Selection::of(*caller));
    } else if (diagram() != nullptr && number < std::ssize(diagram()->scopes)) {
      Q_EMIT picked(to_opened({selection().subgraph, diagram()->scopes.all_ops(ScopeId(number))}));
    }
  });
  row->addWidget(subgraphs_);
  row->addWidget(breadcrumbs_, 1);
  for (const auto& [text, tip] : {std::pair("Original", "The model as it was opened"),
                                  std::pair("Plan", "With what will happen drawn on it"),
                                  std::pair("Exported", "The graph that Export writes")}) {
    auto* button = new QToolButton;
    button->setText(text);
    button->setAccessibleName(text);
    button->setToolTip(tip);
    button->setCheckable(true);
    button->setFocusPolicy(Qt::TabFocus);
    stages_->addButton(button, static_cast<int>(stages_->buttons().size()));
    row->addWidget(button);
  }
  stages_->button(static_cast<int>(Stage::kPlan))->setChecked(true);
  connect(stages_, &QButtonGroup::idClicked, this, [this](int id) {
    if (Stage(id) == Stage::kExported && !snapshot().fresh_outcome()) Q_EMIT outcome_needed();
    update_diagram();
  });
  row->addSpacing(8);
  row->addWidget(colours_);
  row->addWidget(icon_button("fit", "Fit the graph (Space)", [this] { view_->fit(); }));
  return row;
}

void GraphPanel::set_colour_by(ColourBy by) {
  colour_by_ = by;
  std::vector<Choice> choices;
  for (const char* name : {"op kind", "scheme", "rule", "size", "error", "sensitivity"}) {
    const auto each = static_cast<ColourBy>(choices.size());
    choices.push_back(
        {QString("Colour by ") + name, [=, this] { set_colour_by(each); }, each == by});
  }
  colours_->set_choices(std::move(choices));
  if (!snapshot().prepared) return;
  if (by == ColourBy::kSensitivity && snapshot().samples && !snapshot().sensitivity)
    Q_EMIT sensitivity_needed();
  update_diagram();
}

Stage GraphPanel::stage() const {
  const auto chosen = static_cast<Stage>(stages_->checkedId());
  return chosen == Stage::kExported && !snapshot().fresh_outcome() ? Stage::kPlan : chosen;
}

void GraphPanel::stop_awaiting_outcome() {
  stages_->button(static_cast<int>(stage()))->setChecked(true);
}

void GraphPanel::refresh(Changes changes) {
  const bool was_exported = requested_.model && !requested_.hide_unpacking;
  if (changes.model || (was_exported && !snapshot().fresh_outcome())) {
    // An edit belongs to the plan, so that is where it shows.
    stages_->button(static_cast<int>(Stage::kPlan))->setChecked(true);
  }
  if (changes.model) {
    folded_.clear();
    view_->clear();
  }
  if (changes.model || selection().subgraph != requested_.subgraph) {
    std::vector<Choice> choices;
    for (const SubgraphId id : model().subgraphs.ids()) {
      choices.push_back({subgraph_title(model(), id), [=, this] { Q_EMIT picked({id}); },
                         id == selection().subgraph});
    }
    subgraphs_->setVisible(choices.size() > 1);
    subgraphs_->set_choices(std::move(choices));
  }
  if (changes.snapshot || selection().subgraph != requested_.subgraph) {
    update_diagram();
  } else if (diagram() != nullptr) {
    view_->set_selection(to_shown(selection()));
    update_breadcrumbs();
  }
  const auto& assessment = snapshot().assessment;
  if (assessment && std::exchange(announced_, assessment) != assessment) {
    const std::vector<OpId>& changed = assessment->changed[selection().subgraph];
    // A new preset changes nearly everything, which marking would not tell.
    if (2 * changed.size() <= subgraph().ops.size()) highlight(changed);
  }
}

void GraphPanel::update_diagram() {
  layout::DiagramRequest wanted{model_at(snapshot(), stage()), selection().subgraph,
                                folded_[selection().subgraph], stage() != Stage::kExported};
  const auto& shown = view_->scene().diagram;
  if (shown && shown->request == wanted) {
    layout_.cancel();
    requested_ = std::move(wanted);
    show_diagram(shown);
  } else if (wanted != requested_ || !layout_.running()) {
    requested_ = wanted;
    layout_.start(
        [wanted](Progress& progress) {
          progress.begin("Laying out the graph", 1);
          return std::make_shared<const layout::Diagram>(wanted, progress);
        },
        std::bind_front(&GraphPanel::show_diagram, this));
  }
}

void GraphPanel::show_diagram(std::shared_ptr<const layout::Diagram> diagram) {
  auto overlay = make_overlay(snapshot(), *diagram, stage(), colour_by_);
  view_->show_diagram(std::move(diagram), std::move(overlay));
  view_->set_selection(to_shown(selection()));
  update_breadcrumbs();
  if (std::exchange(reveal_pending_, false)) reveal_selection();
}

const layout::Diagram* GraphPanel::diagram() const {
  const auto& shown = view_->scene().diagram;
  return shown && shown->request.subgraph == selection().subgraph ? shown.get() : nullptr;
}

void GraphPanel::reveal_selection() {
  if (layout_.running() || diagram() == nullptr) {
    reveal_pending_ = true;
    return;
  }
  const Selection shown = to_shown(selection());
  OpId op = shown.ops.size() == 1 ? shown.ops.front() : OpId();
  if (shown.tensor.valid() && !diagram()->has_line[shown.tensor]) {
    const auto uses = diagram()->connectivity.consumers(shown.tensor);
    if (!uses.empty()) op = uses.front().op;
  }
  const Scopes& scopes = diagram()->scopes;
  for (ScopeId scope = op.valid() ? scopes.of(op) : ScopeId(); scope.valid();
       scope = scopes[scope].parent) {
    reveal_pending_ |= folded_[shown.subgraph].erase(scopes[scope].path) > 0;
  }
  reveal_pending_ ? update_diagram() : view_->reveal_selection();
}

void GraphPanel::highlight(const std::vector<OpId>& ops) {
  if (diagram() == nullptr) return;
  view_->set_highlight(to_shown({selection().subgraph, ops}).ops);
  highlight_timer_.start(kHighlightMilliseconds);
}

Selection GraphPanel::to_shown(const Selection& opened) const {
  if (diagram()->request.hide_unpacking) return opened;
  const Subgraph& graph = diagram()->subgraph();
  Selection shown{opened.subgraph};
  for (const OpId op : graph.ops.ids()) {
    if (opened.contains(graph.ops[op].origin)) shown.ops.push_back(op);
  }
  std::vector<TensorId> tensors;
  for (const TensorId origin : opened.tensors()) {
    const auto tensor = std::ranges::find(graph.tensors, origin, &Tensor::origin);
    if (tensor != graph.tensors.end()) tensors.emplace_back(tensor - graph.tensors.begin());
  }
  return tensors.empty() ? shown : Selection::of(opened.subgraph, tensors);
}

Selection GraphPanel::to_opened(const Selection& shown) const {
  if (diagram()->request.hide_unpacking) return shown;
  const Subgraph& graph = diagram()->subgraph();
  std::vector<OpId> ops;
  std::vector<TensorId> tensors = shown.tensors();
  for (const OpId id : shown.ops) {
    const Op& op = graph.ops[id];
    if (op.origin.valid()) ops.push_back(op.origin);
    // An inserted op is explained by the instructions of the tensor that it converts.
    if (!op.origin.valid() && shown.ops.size() == 1) tensors = {op.input(0)};
  }
  std::vector<TensorId> origins;
  for (const TensorId tensor : tensors) {
    const TensorId origin = tensor.valid() ? graph.tensors[tensor].origin : TensorId();
    if (origin.valid() && std::ranges::count(origins, origin) == 0) origins.push_back(origin);
  }
  if (!origins.empty()) return Selection::of(shown.subgraph, origins);
  return Selection::of(shown.subgraph, std::move(ops));
}

ScopeId GraphPanel::common_scope() const {
  if (diagram() == nullptr) return Scopes::kRoot;
  const Scopes& scopes = diagram()->scopes;
  ScopeId common;
  for (const OpId op : to_shown(selection()).ops) {
    ScopeId other = scopes.of(op);
    if (!common.valid()) common = other;
    // A parent's id is below its children's.
    while (common != other) {
      ScopeId& deeper = common > other ? common : other;
      deeper = scopes[deeper].parent;
    }
  }
  return common.valid() ? common : Scopes::kRoot;
}

void GraphPanel::update_breadcrumbs() {
  const auto crumb = [](QChar kind, int number, const QString& text) {
    return QString("<a style='text-decoration:none' href='%1%2'>").arg(kind).arg(number) +
           text.toHtmlEscaped() + "</a>";
  };
  QStringList crumbs;
  for (ScopeId scope = common_scope(); scope != Scopes::kRoot;) {
    const Scopes& scopes = diagram()->scopes;
    const ScopeId parent = scopes[scope].parent;
    crumbs.prepend(crumb('s', scope.value, brief(scopes.within(parent, scopes[scope].path), 24)));
    scope = parent;
  }
  SubgraphId inner = selection().subgraph;
  const bool nested = snapshot().prepared->caller(inner).has_value();
  if (nested || model().subgraphs.size() == 1) {
    crumbs.prepend(subgraph_title(model(), inner).toHtmlEscaped());
  }
  for (int depth = 0; depth < kMostCrumbs; ++depth) {
    const std::optional<OpRef> caller = snapshot().prepared->caller(inner);
    if (!caller) break;
    crumbs.prepend(crumb('g', inner.value, subgraph_title(model(), caller->subgraph)));
    inner = caller->subgraph;
  }
  // The innermost levels are those that tell where one is.
  const auto too_wide = [&] {
    const QString plain = QTextDocumentFragment::fromHtml(crumbs.join(" - ")).toPlainText();
    return fontMetrics().horizontalAdvance(plain) + 16 > breadcrumbs_->width();
  };
  while (!nested && crumbs.size() > 1 && too_wide()) crumbs.removeFirst();
  breadcrumbs_->setText("&nbsp;" + crumbs.join(faint(" &rsaquo; ")));
}

void GraphPanel::activate(layout::NodeId id) {
  if (diagram() == nullptr) return;
  const layout::Diagram::Node& node = diagram()->nodes[id];
  if (node.scope.valid()) {
    folded_[selection().subgraph].erase(diagram()->scopes[node.scope].path);
    return update_diagram();
  }
  if (!node.op.valid()) return;
  const std::vector<SubgraphId> called = diagram()->subgraph().ops[node.op].called_subgraphs();
  if (called.empty() || !model().subgraphs.contains(called.back())) return fold_selection();
  Q_EMIT picked({called.back()});
}

void GraphPanel::fold_selection() {
  if (common_scope() == Scopes::kRoot) return;
  folded_[selection().subgraph].insert(diagram()->scopes[common_scope()].path);
  update_diagram();
}

void GraphPanel::fold_all() {
  if (diagram() == nullptr) return;
  const Scopes& scopes = diagram()->scopes;
  for (const ScopeId scope : scopes.ids()) {
    // A scope around nearly everything would leave one box.
    if (scopes[scope].op_count < 0.8 * scopes[Scopes::kRoot].op_count) {
      folded_[selection().subgraph].insert(scopes[scope].path);
    }
  }
  update_diagram();
}

void GraphPanel::unfold_all() {
  folded_.erase(selection().subgraph);
  update_diagram();
}

void GraphPanel::select_scope() {
  if (diagram() == nullptr || selection().ops.empty()) return;
  const Scopes& scopes = diagram()->scopes;
  ScopeId scope = common_scope();
  // Asking again widens the selection.
  if (scope != Scopes::kRoot && scopes[scope].op_count == std::ssize(selection().ops)) {
    scope = scopes[scope].parent;
  }
  Q_EMIT picked(to_opened({selection().subgraph, scopes.all_ops(scope)}));
}

void GraphPanel::select_same_type() {
  std::set<std::string> types;
  for (const OpId op : selection().ops) types.insert(subgraph().ops[op].type_name());
  Selection all{selection().subgraph};
  for (const OpId op : subgraph().ops.ids()) {
    if (types.contains(subgraph().ops[op].type_name())) all.ops.push_back(op);
  }
  if (!all.empty()) Q_EMIT picked(all);
}

}  // namespace ql::ui
