#include "widgets/lists/outline_panel.h"

#include <QBoxLayout>
#include <QLineEdit>
#include <QRegularExpression>
#include <QStackedWidget>

#include "widgets/common/table.h"
#include "widgets/common/theme.h"
#include "widgets/common/wording.h"
#include "widgets/lists/outline_model.h"

namespace ql::ui {

OutlinePanel::OutlinePanel()
    : Panel("Outline"),
      query_(new QLineEdit),
      outline_(new OutlineModel(this)),
      tree_(new Table(outline_, {})),
      found_(new TableModel({"Match"}, this)),
      results_(new Table(found_, {})),
      pages_(new QStackedWidget) {
  query_->setPlaceholderText("Name, type or regex");
  query_->setAccessibleName("Find");
  query_->setClearButtonEnabled(true);
  query_->addAction(icon("find"), QLineEdit::LeadingPosition);
  tree_->setRootIsDecorated(true);
  tree_->setIndentation(14);
  results_->setAccessibleName("Matches");

  results_->set_placeholder("Nothing matches.");
  for (Table* list : {tree_, results_}) {
    list->setHeaderHidden(true);
    list->setTextElideMode(Qt::ElideMiddle);
    pages_->addWidget(list);
  }
  auto* column = new QVBoxLayout(this);
  column->setContentsMargins(6, 6, 6, 0);
  column->addWidget(query_);
  column->addWidget(pages_);

  connect(query_, &QLineEdit::textChanged, this, &OutlinePanel::find);
  connect(query_, &QLineEdit::returnPressed, this, [this] {
    if (matches_.empty()) return;
    results_->mark_row((results_->currentIndex().row() + 1) % found_->rowCount());
    go_to_match(results_->currentIndex().row());
  });
  connect(results_, &Table::row_chosen, this,
          [this](const QModelIndex& at) { go_to_match(at.row()); });
  connect(tree_, &Table::row_chosen, this, [this](const QModelIndex& at) {
    Q_EMIT selection_requested({selection().subgraph, outline_->ops_at(at)});
  });
}

void OutlinePanel::start_finding() {
  query_->setFocus();
  query_->selectAll();
}

void OutlinePanel::refresh(Changes changes) {
  if (changes.model) query_->clear();
  if (!changes.model && outlined_ == selection().subgraph) {
    if (changes.selection) mark_selection();
    return;
  }
  outlined_ = selection().subgraph;
  outline_->show(nullptr);
  outlining_.start(
      [model = snapshot().prepared, id = outlined_](Progress&) {
        return std::make_shared<const OutlineModel::Outline>(model, id);
      },
      [this](const std::shared_ptr<const OutlineModel::Outline>& outline) {
        const auto& scopes = outline->scopes;
        const int32_t all = scopes[layout::Scopes::kRoot].op_count;
        outline_->show(outline);
        // A short tree opens whole; a long one only its scope around nearly everything.
        if (all <= 24) tree_->expandAll();
        for (int row = 0; row < std::min(outline_->rowCount(), 8); ++row) {
          const QModelIndex top = outline_->index(row, 0);
          if (2 * std::ssize(outline_->ops_at(top)) > all) tree_->expand(top);
        }
        mark_selection();
      });
}

void OutlinePanel::mark_selection() {
  const OutlineModel::Outline* outline = outline_->outline();
  if (outline == nullptr || outline->model != snapshot().prepared ||
      outline->subgraph != selection().subgraph) {
    return;
  }
  if (selection().ops.size() == 1) {
    tree_->setCurrentIndex(outline_->index_of(selection().ops.front()));
  } else if (!tree_->hasFocus()) {
    tree_->clearSelection();
  }
}

std::vector<OutlinePanel::Match> OutlinePanel::search(const PreparedModel& model,
                                                      const QString& text, Progress& progress) {
  const QRegularExpression regex(text, QRegularExpression::CaseInsensitiveOption);
  const auto matches = [&](const std::string& name) {
    progress.check();
    const QString subject = QString::fromStdString(name);
    return subject.contains(text, Qt::CaseInsensitive) ||
           (regex.isValid() && subject.contains(regex));
  };
  std::vector<Match> found;
  for (const SubgraphId id : model.model().subgraphs.ids()) {
    const Subgraph& graph = model.model().subgraphs[id];
    for (const OpId op : graph.ops.ids()) {
      const auto named = [&](TensorId out) {
        return out.valid() && matches(graph.tensors[out].name);
      };
      if (matches(op_label(graph, op)) || std::ranges::any_of(graph.ops[op].outputs, named)) {
        found.push_back({id, op});
      }
    }
    for (const TensorId tensor : graph.tensors.ids()) {
      // The others were found as their producers.
      if (!model.connectivity(id).producer(tensor).valid() && matches(graph.tensors[tensor].name)) {
        found.push_back({id, OpId(), tensor});
      }
    }
  }
  return found;
}

void OutlinePanel::find() {
  if (query_->text().isEmpty()) {
    finding_.cancel();
    pages_->setCurrentWidget(tree_);
    return show_matches({});
  }
  finding_.start(
      [model = snapshot().prepared, text = query_->text()](Progress& progress) {
        return std::pair(model, search(*model, text, progress));
      },
      [this](std::pair<std::shared_ptr<const PreparedModel>, std::vector<Match>> result) {
        if (result.first != snapshot().prepared) return;
        pages_->setCurrentWidget(results_);
        show_matches(std::move(result.second));
      });
}

void OutlinePanel::show_matches(std::vector<Match> matches) {
  matches_ = std::move(matches);
  found_->reset(
      static_cast<int>(matches_.size()),
      [matches = matches_, model = snapshot().prepared](int row, int, int role) -> QVariant {
        const Match& match = matches[row];
        const Subgraph& graph = model->model().subgraphs[match.subgraph];
        if (role == Qt::DecorationRole)
          return icon(match.op.valid() ? "op" : "tensor", theme().faint_text);
        if (role != Qt::DisplayRole && role != Qt::ToolTipRole) return {};
        if (!match.op.valid()) return tensor_title(graph, match.tensor);
        const QString name = brief(layout::op_name(graph, match.op));
        const QString label = shown(op_label(graph, match.op));
        return name.isEmpty() ? label : role == Qt::DisplayRole ? name : name + '\n' + label;
      });
  std::vector<OpId> in_view;
  for (const Match& match : matches_) {
    if (match.op.valid() && match.subgraph == selection().subgraph) in_view.push_back(match.op);
  }
  Q_EMIT highlight_requested(in_view);
}

void OutlinePanel::go_to_match(int row) {
  const auto [subgraph, op, tensor] = matches_[row];
  Q_EMIT selection_requested(op.valid() ? Selection::of({subgraph, op})
                                        : Selection::of({subgraph, tensor}));
}

}  // namespace ql::ui
