#include "widgets/recipe/rules_panel.h"

#include <QBoxLayout>
#include <QLabel>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QStackedWidget>
#include <QStyledItemDelegate>
#include <QToolButton>

#include "core/recipe/operations.h"
#include "core/recipe/recipe_json.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "widgets/common/sheet.h"
#include "widgets/common/table.h"
#include "widgets/common/theme.h"
#include "widgets/common/wording.h"
#include "widgets/recipe/rules_model.h"
#include "widgets/recipe/scheme_choices.h"

namespace ql::ui {

/// The editors of a rule's cells.
class RulesPanel::Editors : public QStyledItemDelegate {
 public:
  explicit Editors(RulesPanel& panel) : QStyledItemDelegate(&panel), panel_(panel) {}

  QWidget* createEditor(QWidget* parent, const QStyleOptionViewItem&,
                        const QModelIndex& index) const override {
    const RuleId id(index.row());
    const Rule rule = panel_.rules_->recipe().rules[id];
    if (index.column() == RulesModel::kRegex) {
      auto* line = new QLineEdit(QString::fromStdString(rule.regex), parent);
      connect(line, &QLineEdit::textEdited, &panel_, [this, rule](const QString& text) {
        panel_.preview({text.toStdString(), rule.operation});
      });
      return line;
    }
    auto* box = new ChoiceBox(
        "Rule", index.column() == RulesModel::kScheme ? schemes(id, rule) : operations(id, rule));
    box->setParent(parent);
    return box;
  }

  void setEditorData(QWidget*, const QModelIndex&) const override {}

  void setModelData(QWidget* editor, QAbstractItemModel*, const QModelIndex& index) const override {
    const auto* line = qobject_cast<QLineEdit*>(editor);
    if (line == nullptr) return;
    Rule rule = panel_.rules_->recipe().rules[RuleId(index.row())];
    rule.regex = line->text().toStdString();
    if (!regex_problem(rule.regex)) replacing(RuleId(index.row()), rule)();
  }

 private:
  /// Later, because the new recipe resets the table whose editor is still at work.
  std::function<void()> replacing(RuleId id, const Rule& rule) const {
    return [panel = &panel_, id, rule] {
      QMetaObject::invokeMethod(
          panel, [=] { panel->replace_rule(id, rule); }, Qt::QueuedConnection);
    };
  }

  std::vector<Choice> schemes(RuleId id, const Rule& rule) const {
    std::vector<Scheme> all = usual_schemes();
    if (std::ranges::count(all, rule.scheme) == 0) all.insert(all.begin(), rule.scheme);
    std::vector<Choice> choices;
    for (const Scheme& scheme : all) {
      const Rule changed{rule.regex, rule.operation, scheme, rule.op};
      choices.push_back({shown(describe(scheme)), replacing(id, changed), changed == rule});
    }
    return choices;
  }

  std::vector<Choice> operations(RuleId id, const Rule& rule) const {
    std::set<std::string> names = {"*", "INPUT", "OUTPUT", rule.operation};
    for (const Subgraph& graph : panel_.model().subgraphs) {
      for (const OpId op : graph.ops.ids()) names.insert(operation_name(graph, op));
    }
    std::vector<Choice> choices;
    for (const std::string& name : names) {
      const Rule changed{rule.regex, name, rule.scheme};
      choices.push_back(
          {name == "*" ? "any" : shown(name), replacing(id, changed), changed == rule});
    }
    return choices;
  }

  RulesPanel& panel_;
};

RulesPanel::RulesPanel()
    : Panel("Rules"),
      rules_(new RulesModel(this)),
      table_(new Table(rules_, {5, 30, 20, 19})),
      json_(new QPlainTextEdit),
      pages_(new QStackedWidget),
      message_(plain_label()) {
  table_->setAccessibleName("Rules");
  table_->setItemDelegate(new Editors(*this));
  table_->setEditTriggers(Table::DoubleClicked | Table::EditKeyPressed);
  table_->set_placeholder("No rules, so every op stays float. Add one, or choose a recipe above.");
  json_->setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));
  pages_->addWidget(table_);
  pages_->addWidget(json_);
  auto* column = new QVBoxLayout(this);
  column->setContentsMargins({});
  column->setSpacing(0);
  column->addWidget(pages_, 1);
  column->addLayout(make_buttons());
  connect(table_, &Table::row_chosen, this, [this](const QModelIndex& index) {
    marked_row_ = index.row();
    if (rules_->rule_at(marked_row_).valid()) preview(rules_->recipe().rules[RuleId(marked_row_)]);
  });
}

QLayout* RulesPanel::make_buttons() {
  row_buttons_ = new QWidget;
  auto* buttons = new QHBoxLayout(row_buttons_);
  buttons->setContentsMargins({});
  buttons->setSpacing(0);
  buttons->addWidget(icon_button("plus", "Add a rule", [this] { add_rule(); }));
  buttons->addWidget(icon_button("minus", "Remove the row", [this] { remove_row(); }));
  buttons->addWidget(icon_button("up", "Move the rule up", [this] { move_rule(-1); }));
  buttons->addWidget(icon_button("down", "Move the rule down", [this] { move_rule(1); }));
  apply_ = push_button(
      "Apply", [this] { apply_json(); }, true);
  apply_->hide();
  auto* toggle = new QToolButton;
  toggle->setText("JSON");
  toggle->setAccessibleName("JSON");
  toggle->setCheckable(true);
  connect(toggle, &QToolButton::toggled, this, &RulesPanel::show_json);
  message_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);

  auto* row = new QHBoxLayout;
  row->setContentsMargins(6, 2, 6, 2);
  row->setSpacing(8);
  row->addWidget(row_buttons_);
  row->addWidget(apply_);
  row->addWidget(message_, 1);
  row->addWidget(toggle);
  return row;
}

void RulesPanel::refresh(Changes changes) {
  if (!changes.snapshot) return;
  const bool edited = rules_->show(snapshot());
  if (!edited) return;
  matching_.cancel();
  say("Double-click a cell to edit it.");
  if (pages_->currentWidget() == json_) show_json(true);
  table_->mark_row(changes.model ? -1 : std::min(marked_row_, rules_->rowCount() - 1));
}

void RulesPanel::show_rule(RuleId rule) {
  if (!snapshot().settings->recipe.rules.contains(rule)) return;
  table_->mark_row(marked_row_ = rule.value);
  preview(snapshot().settings->recipe.rules[rule]);
}

void RulesPanel::request(Recipe recipe, const QString& description) {
  Settings settings = *snapshot().settings;
  settings.recipe = std::move(recipe);
  Q_EMIT settings_requested(settings, description);
}

void RulesPanel::replace_rule(RuleId id, const Rule& rule) {
  Recipe recipe = rules_->recipe();
  if (!recipe.rules.contains(id)) return;
  recipe.rules[id] = rule;
  marked_row_ = id.value;
  request(std::move(recipe), QString("Edit rule %1").arg(id.value));
}

void RulesPanel::add_rule() {
  Recipe recipe = rules_->recipe();
  // It matches nothing, so that adding it changes no op until its regex is typed.
  marked_row_ = recipe.rules.add({.regex = "^$"}).value;
  request(std::move(recipe), "Add a rule");
  const QModelIndex cell = rules_->index(marked_row_, RulesModel::kRegex);
  table_->setCurrentIndex(cell);
  table_->edit(cell);
}

void RulesPanel::remove_row() {
  if (!table_->selectionModel()->hasSelection()) return say("Choose a row first.");
  marked_row_ = table_->currentIndex().row();
  if (rules_->rule_at(marked_row_).valid()) {
    Q_EMIT edit_requested(RemoveRule{RuleId(marked_row_)});
    return;
  }
  Recipe recipe = rules_->recipe();
  recipe.pins.erase(recipe.pins.begin() + (marked_row_ - std::ssize(recipe.rules)));
  request(std::move(recipe), "Remove a pin");
}

void RulesPanel::move_rule(int by) {
  if (!table_->selectionModel()->hasSelection()) return say("Choose a rule first.");
  const RuleId from = rules_->rule_at(table_->currentIndex().row());
  const RuleId to = rules_->rule_at(from.value + by);
  if (!from.valid() || !to.valid()) return;
  Recipe recipe = rules_->recipe();
  std::swap(recipe.rules[from], recipe.rules[to]);
  marked_row_ = to.value;
  request(std::move(recipe), QString("Move rule %1").arg(from.value));
}

void RulesPanel::preview(Rule rule) {
  if (const auto problem = regex_problem(rule.regex)) {
    matching_.cancel();
    return say(capitalised(shown(*problem)), true);
  }
  rule.scheme = {};
  matching_.start(
      [prepared = snapshot().prepared, recipe = Recipe{{std::move(rule)}}](Progress& progress) {
        const RuleMatcher matcher(recipe, Target::kLiteRt);
        const Model& model = prepared->model();
        std::vector<OpRef> found;
        for (const SubgraphId graph : model.subgraphs.ids()) {
          for (const OpId op : model.subgraphs[graph].ops.ids()) {
            progress.check();
            if (!matcher.candidates(model, {graph, op}).empty()) found.push_back({graph, op});
          }
        }
        return found;
      },
      [this](const std::vector<OpRef>& found) {
        say("Matches " + shown(count_of(std::ssize(found), "op")) + '.');
        std::vector<OpId> in_view;
        for (const OpRef op : found) {
          if (op.subgraph == selection().subgraph) in_view.push_back(op.op);
        }
        Q_EMIT highlight_requested(in_view);
      });
}

void RulesPanel::show_json(bool on) {
  if (on) json_->setPlainText(QString::fromStdString(format_recipe(rules_->recipe())));
  pages_->setCurrentIndex(on ? 1 : 0);
  apply_->setVisible(on);
  row_buttons_->setVisible(!on);
  say({});
}

void RulesPanel::apply_json() {
  try {
    request(parse_recipe(json_->toPlainText().toStdString()), "Edit the recipe's JSON");
    say({});
  } catch (const Error& error) {
    say(capitalised(shown(error.what())), true);
  }
}

void RulesPanel::say(const QString& text, bool is_fault) {
  message_->setText(text);
  message_->setToolTip(plain_tooltip(text));
  message_->setStyleSheet("color: " + (is_fault ? theme().danger : theme().faint_text).name());
}

}  // namespace ql::ui
