#include "widgets/recipe/recipe_panel.h"

#include <QFormLayout>
#include <QLabel>
#include <QPushButton>

#include "core/layout/scopes.h"
#include "core/recipe/operations.h"
#include "core/support/text.h"
#include "widgets/common/sheet.h"
#include "widgets/common/theme.h"
#include "widgets/common/wording.h"
#include "widgets/recipe/scheme_choices.h"
#include "widgets/recipe/tensor_choices.h"

namespace ql::ui {
namespace {

constexpr size_t kMostRulesShown = 12;

/// "2 × static w8a8, 1 × float"
QString scheme_census(const Plan& plan, const std::vector<OpRef>& ops) {
  std::map<std::string, int> counts;
  for (const OpRef op : ops) ++counts[describe(plan.op(op).scheme)];
  QStringList parts;
  for (const auto& [scheme, count] : counts)
    parts << QString::number(count) + " × " + shown(scheme);
  return parts.join(", ");
}

}  // namespace

std::vector<OpRef> edited_ops(const PreparedModel& model, const Selection& selection) {
  std::vector<OpRef> ops;
  ops.reserve(selection.ops.size());
  for (const OpId op : selection.ops) ops.push_back({selection.subgraph, op});
  if (!selection.tensor.valid() || !selection.more_tensors.empty()) return ops;
  const Connectivity& links = model.connectivity(selection.subgraph);
  if (!model.is_constant(selection.tensor_ref())) {
    const OpId producer = links.producer(selection.tensor);
    const auto& inputs = model.model().subgraphs[selection.subgraph].inputs;
    if (producer.valid()) return {{selection.subgraph, producer}};
    if (std::ranges::count(inputs, selection.tensor) > 0) return {{selection.subgraph, kInputOp}};
  }
  for (const ConsumerOperand& use : links.consumers(selection.tensor)) {
    if (ops.empty() || ops.back().op != use.op) ops.push_back({selection.subgraph, use.op});
  }
  return ops;
}

RecipePanel::RecipePanel() : Panel("Recipe"), sheet_(fill_with_sheet()) {}

void RecipePanel::refresh(Changes changes) {
  const std::vector<OpRef> ops = edited_ops(*snapshot().prepared, selection());
  if (!ops.empty() && !changes.plan && !changes.selection) return;
  sheet_->begin(!changes.selection);
  if (!selection().more_tensors.empty()) {
    show_tensors();
  } else if (ops.empty()) {
    show_whole_model();
  } else if (snapshot().assessment) {
    show_ops(ops);
    if (selection().tensor.valid()) {
      add_pin_fields(*sheet_, snapshot(), selection().tensor_ref());
      add_ties(*sheet_, snapshot(), selection().tensor_ref(),
               std::bind_front(&Panel::settings_requested, this));
    }
  } else {
    sheet_->hint(snapshot().missing_plan().toHtmlEscaped());
  }
  sheet_->finish();
}

void RecipePanel::show_whole_model() {
  const Settings& settings = *snapshot().settings;
  const SettingsRequest request = std::bind_front(&Panel::settings_requested, this);
  sheet_->title("Whole model", {});
  add_fields({{"Inputs and outputs", io_choices(settings, request)},
              {"Activation ranges", range_choices(settings, request)},
              {"Refinement", refine_choices(settings, request)},
              {"Weight scales", per_channel_choices(settings, request)}});
  sheet_->hint(
      "Click an op on the graph to choose its scheme. Ctrl+click and Shift+drag select "
      "several, and a right click selects all of a type or a scope.");
  add_ties(*sheet_, snapshot(), std::nullopt, request);
}

void RecipePanel::show_tensors() {
  const SettingsRequest request = std::bind_front(&Panel::settings_requested, this);
  QStringList names;
  for (const TensorId tensor : selection().tensors()) names << tensor_title(subgraph(), tensor);
  sheet_->title(shown(count_of(names.size(), "tensor")), names.join(", "));
  const Choice tie = tie_choice(snapshot(), selection(), request);
  if (!tie.current) {
    sheet_->button(tie.text, tie.take)->setEnabled(tie.obstacle.isEmpty());
    sheet_->hint((tie.obstacle.isEmpty() ? tie.help : tie.obstacle).toHtmlEscaped() + '.');
  }
  add_ties(*sheet_, snapshot(), selection().tensor_ref(), request);
}

void RecipePanel::show_ops(const std::vector<OpRef>& ops) {
  const Assessment& assessment = *snapshot().assessment;
  const OpRef first = ops.front();
  if (ops.size() == 1) {
    sheet_->title(capitalised(shown(site_label(subgraph(), first.op))),
                  first.op.valid() ? brief(layout::op_name(subgraph(), first.op)) : "");
  } else {
    sheet_->title(shown(count_of(std::ssize(ops), "op")), scheme_census(assessment.plan, ops));
  }
  const SchemeChoices choices(snapshot(), ops, std::bind_front(&Panel::edit_requested, this));
  add_buttons(choices.modes());
  add_fields({{"Weights", choices.weight_bits()},
              {"Scales", choices.granularities()},
              {"Symmetry", choices.weight_symmetries()},
              {"Algorithm", choices.algorithms()},
              {"Activations", choices.activation_symmetries()}});

  const Recipe& recipe = assessment.settings.recipe;
  if (ops.size() == 1) {
    const OpPlan& decided = assessment.plan.op(first);
    sheet_->begin_card(decided.repaired ? theme().warning : theme().line);
    sheet_->reason(model(), decided.reason);
    if (std::ranges::count(recipe.overruled, first) > 0) {
      const RecipeEdit heed = Overrule{ops, false};
      sheet_->button(shown(describe(model(), heed)), [=, this] { Q_EMIT edit_requested(heed); });
    }
    sheet_->end_card();
    show_rules(first);
  }
  const auto has_own_rule = [&](OpRef op) {
    const RuleId rule = assessment.plan.op(op).rule;
    return rule.valid() && assessment.rule_uses[rule].wins == 1 &&
           (recipe.rules[rule].op || recipe.rules[rule].regex.starts_with('^'));
  };
  if (std::ranges::any_of(ops, has_own_rule)) {
    sheet_->button("Follow the other rules",
                   [=, this] { Q_EMIT edit_requested(ResetScheme{ops}); });
  }
}

void RecipePanel::show_rules(OpRef op) {
  const Assessment& assessment = *snapshot().assessment;
  const auto candidates = assessment.matcher.candidates(model(), op);
  if (candidates.empty()) return;
  const RuleId winner = RuleMatcher::winner(candidates);
  QStringList lines;
  for (auto each = candidates.rbegin(); each != candidates.rend(); ++each) {
    if (lines.size() == kMostRulesShown) break;
    const QString verdict = each->rule == winner ? coloured("wins", theme().good)
                            : each->obstacle ? faint("does not apply: " + escaped(*each->obstacle))
                                             : faint("is beaten");
    lines << sheet_->link(QString("Rule %1").arg(each->rule.value), each->rule) + ", " +
                 escaped(describe(assessment.settings.recipe.rules[each->rule].scheme)) + ", " +
                 verdict;
  }
  sheet_->heading("Rules that match");
  sheet_->paragraph(lines.join("<br>"));
}

void RecipePanel::add_buttons(const std::vector<Choice>& choices) {
  auto* bar = new QWidget;
  bar->setStyleSheet("QPushButton { padding: 5px 2px; }");
  auto* row = new QHBoxLayout(bar);
  row->setContentsMargins({});
  row->setSpacing(4);
  for (const Choice& choice : choices) {
    QPushButton* button = push_button(choice.text, choice.current ? [] {} : choice.take);
    button->setCheckable(choice.current);
    button->setChecked(choice.current);
    button->setAutoExclusive(true);
    // The current scheme stays lit: a second click must not look like turning it off.
    connect(button, &QPushButton::toggled, button, [button] { button->setChecked(true); });
    button->setEnabled(choice.obstacle.isEmpty());
    button->setToolTip(choice.tooltip());
    button->setMinimumWidth(20);
    row->addWidget(button, static_cast<int>(choice.text.size()) + 3);
  }
  sheet_->add(bar);
}

void RecipePanel::add_fields(const Fields& fields) {
  if (std::ranges::all_of(fields, [](const auto& field) { return field.second.empty(); })) return;
  auto* form = new QWidget;
  auto* rows = new QFormLayout(form);
  rows->setContentsMargins({});
  rows->setVerticalSpacing(4);
  rows->setHorizontalSpacing(12);
  for (const auto& [name, choices] : fields) {
    if (!choices.empty()) rows->addRow(plain_label(name, true), new ChoiceBox(name, choices));
  }
  sheet_->add(form);
}

}  // namespace ql::ui
