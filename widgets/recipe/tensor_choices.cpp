#include "widgets/recipe/tensor_choices.h"

#include <QBoxLayout>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>

#include "core/support/text.h"
#include "widgets/common/sheet.h"
#include "widgets/common/wording.h"

namespace ql::ui {
namespace {

constexpr size_t kMostTiesShown = 12;
constexpr qsizetype kMostTiedShown = 8;
constexpr std::array<Range, 3> kUsualRanges = {{{0, 1}, {-1, 1}, {0, 255}}};

bool is_float_activation(const PreparedModel& model, TensorRef ref) {
  return model.model().tensor(ref).type == DataType::FLOAT32 && !model.is_constant(ref);
}

bool chooses(const TensorChoice& choice, const Model& model, TensorRef ref) {
  return choice == TensorChoice(ref) || choice == TensorChoice(model.tensor(ref).name);
}

const Pin* pin_of(const Snapshot& snapshot, TensorRef ref) {
  const Pin* last = nullptr;
  for (const Pin& pin : snapshot.settings->recipe.pins) {
    if (chooses(pin.tensor, snapshot.model(), ref)) last = &pin;
  }
  return last;
}

/// A recipe from a file may name a tensor that the model does not have.
QString choice_link(Sheet& sheet, const Model& model, const TensorChoice& choice) {
  const auto* ref = std::get_if<TensorRef>(&choice);
  if (ref == nullptr) return brief(std::get<std::string>(choice)).toHtmlEscaped();
  if (!model.subgraphs.contains(ref->subgraph) ||
      !model.subgraphs[ref->subgraph].tensors.contains(ref->tensor)) {
    return QString("tensor #%1").arg(ref->tensor.value);
  }
  return sheet.link(tensor_title(model.subgraphs[ref->subgraph], ref->tensor), *ref);
}

}  // namespace

Choice tie_choice(const Snapshot& snapshot, const Selection& selection,
                  const SettingsRequest& request) {
  Choice choice = {.text = "Share one scale", .help = "Give them one range, which holds them all"};
  Tie tie;
  for (const TensorId tensor : selection.tensors()) {
    const TensorRef ref = {selection.subgraph, tensor};
    tie.emplace_back(ref);
    if (!is_float_activation(*snapshot.prepared, ref)) {
      choice.obstacle = tensor_title(snapshot.model().subgraphs[ref.subgraph], tensor) +
                        " is not a float activation";
    }
  }
  if (tie.size() < 2) choice.obstacle = "Ctrl+click a second line first";
  choice.current = std::ranges::any_of(snapshot.settings->recipe.ties, [&](const Tie& other) {
    return std::ranges::is_permutation(tie, other);
  });
  choice.take = [tie, request, before = snapshot.settings] {
    Settings settings = *before;
    settings.recipe.ties.push_back(tie);
    request(settings, "Share one scale among " + shown(count_of(std::ssize(tie), "tensor")));
  };
  return choice;
}

std::vector<Choice> pin_choices(const Snapshot& snapshot, TensorRef tensor,
                                const std::function<void(const RecipeEdit&)>& request) {
  if (!tensor.tensor.valid() || !is_float_activation(*snapshot.prepared, tensor)) return {};
  const Pin* pin = pin_of(snapshot, tensor);
  std::vector<Choice> choices = {{"Automatic", [=] { request(SetPin{tensor}); }, pin == nullptr}};
  for (const Range range : kUsualRanges) {
    choices.push_back({number(range.min) + " to " + number(range.max),
                       [=] {
                         request(SetPin{tensor, range});
                       },
                       pin != nullptr && pin->value == Pin::Value(range)});
  }
  if (std::ranges::none_of(choices, &Choice::current))
    choices.push_back({.text = "Pinned", .current = true});
  return choices;
}

void add_pin_fields(Sheet& sheet, const Snapshot& snapshot, TensorRef tensor) {
  const auto request = std::bind_front(&Sheet::edit_requested, &sheet);
  std::vector<Choice> choices = pin_choices(snapshot, tensor, request);
  if (choices.empty()) return;
  const Pin* pin = pin_of(snapshot, tensor);
  const Range* pinned = pin != nullptr ? std::get_if<Range>(&pin->value) : nullptr;
  const auto field = [&](const char* name, float Range::*end) {
    auto* line = new QLineEdit(pinned != nullptr ? shown(fmt::to_string(pinned->*end)) : "");
    line->setAccessibleName(name);
    line->setPlaceholderText(QString(name).toLower());
    line->setMinimumWidth(40);
    return line;
  };
  QLineEdit* low = field("Lowest", &Range::min);
  QLineEdit* high = field("Highest", &Range::max);
  const auto typed = [=]() -> std::optional<Range> {
    std::array<bool, 2> valid{};
    const Range range = {low->text().toFloat(&valid[0]), high->text().toFloat(&valid[1])};
    const bool sound =
        valid[0] && valid[1] && range.min < range.max && std::isfinite(range.width());
    return sound ? std::optional(range) : std::nullopt;
  };
  QPushButton* button = push_button("Pin", [=] { request(SetPin{tensor, typed()}); });
  button->setToolTip("Takes two numbers, the lower one first");
  button->setEnabled(false);
  auto* fields = new QWidget;
  auto* row = new QHBoxLayout(fields);
  row->setContentsMargins({});
  row->addWidget(new ChoiceBox("Pinned range", std::move(choices)));
  for (QLineEdit* line : {low, high}) {
    row->addWidget(line, 1);
    QObject::connect(line, &QLineEdit::textEdited, button,
                     [=] { button->setEnabled(typed().has_value()); });
    QObject::connect(line, &QLineEdit::returnPressed, button, &QPushButton::click);
  }
  row->addWidget(button);
  sheet.heading("Range of " +
                tensor_title(snapshot.model().subgraphs[tensor.subgraph], tensor.tensor));
  sheet.add(fields);
}

void add_ties(Sheet& sheet, const Snapshot& snapshot, std::optional<TensorRef> tensor,
              const SettingsRequest& request) {
  const std::vector<Tie>& ties = snapshot.settings->recipe.ties;
  size_t listed = 0;
  for (int64_t i = 0; i < std::ssize(ties) && listed < kMostTiesShown; ++i) {
    const auto is_subject = [&](const TensorChoice& choice) {
      return chooses(choice, snapshot.model(), *tensor);
    };
    if (tensor && std::ranges::none_of(ties[i], is_subject)) continue;
    if (listed++ == 0) sheet.heading("Tensors that share one scale");
    QStringList names;
    for (const TensorChoice& choice : ties[i]) {
      if (names.size() < kMostTiedShown) names << choice_link(sheet, snapshot.model(), choice);
    }
    if (std::ssize(ties[i]) > names.size())
      names << QString("%1 more").arg(std::ssize(ties[i]) - names.size());
    const auto untie = [i, request, before = snapshot.settings] {
      Settings settings = *before;
      settings.recipe.ties.erase(settings.recipe.ties.begin() + i);
      request(settings, "Untie");
    };
    sheet.paragraph(names.join(", ") + faint(" &nbsp;·&nbsp; ") + sheet.link("Untie", untie));
  }
}

}  // namespace ql::ui
