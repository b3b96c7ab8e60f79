#include "widgets/passes/passes_panel.h"

#include <QBoxLayout>
#include <QHeaderView>
#include <QLabel>
#include <QPushButton>

#include "core/format/tflite.h"
#include "core/pipeline/project_model.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "widgets/common/controls.h"
#include "widgets/common/sheet.h"
#include "widgets/common/table.h"
#include "widgets/common/theme.h"
#include "widgets/common/wording.h"

namespace ql::ui {
namespace {

/// The one pass that reads PassOptions::io.
constexpr std::string_view kPassWithIo = "uint8-to-int8";

}  // namespace

PassesPanel::PassesPanel()
    : Panel("Passes"),
      pass_rows_(new TableModel({"Pass", "Preview"}, this)),
      passes_(new Table(pass_rows_, {17})),
      note_rows_(new TableModel({"", ""}, this)),
      notes_(new Table(note_rows_, {12})),
      summary_(plain_label()),
      io_choice_(new ChoiceBox("Inputs and outputs of the pass")),
      apply_(push_button(
          "Apply", [this] { Q_EMIT pass_requested(step(chosen_)); }, true)) {
  passes_->setAccessibleName("Passes to run");
  passes_->setFixedWidth(43 * fontMetrics().horizontalAdvance('n'));
  notes_->setAccessibleName("Preview");
  notes_->header()->hide();
  summary_->setWordWrap(true);
  summary_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  auto* head = new QHBoxLayout;
  head->setContentsMargins(4, 6, 10, 0);
  head->addWidget(summary_, 1);
  head->addWidget(io_choice_);
  head->addWidget(apply_);
  auto* column = new QVBoxLayout;
  column->addLayout(head);
  column->addWidget(notes_, 1);
  auto* row = new QHBoxLayout(this);
  row->setContentsMargins({});
  row->addWidget(passes_);
  row->addLayout(column, 1);

  connect(passes_, &Table::row_chosen, this, [this](const QModelIndex& index) {
    picked_ = index.row();
    show_chosen();
  });
  connect(notes_, &Table::row_chosen, this, [this](const QModelIndex& index) {
    const OpRef op = listed_->notes[index.row()].op;
    if (!model().subgraphs.contains(op.subgraph)) return;
    const bool there = model().subgraphs[op.subgraph].ops.contains(op.op);
    Q_EMIT selection_requested(there ? Selection::of(op) : Selection{op.subgraph});
  });
  connect(&previewing_, &Job::failed, notes_, &Table::set_placeholder);
}

PassesPanel::Preview PassesPanel::preview_of(const Model& model, const PassStep& step) {
  Preview preview;
  try {
    Rewritten result = run_pass(model, step);
    preview.notes = std::move(result.notes);
    preview.changes = std::stable_partition(preview.notes.begin(), preview.notes.end(),
                                            std::mem_fn(&PassNote::changed)) -
                      preview.notes.begin();
    if (preview.changes > 0) preview.bytes = tflite_size(result.model);
  } catch (const Error& error) {
    preview = {.fault = shown(error.what())};
  }
  return preview;
}

PassStep PassesPanel::step(size_t pass) const {
  const std::string_view name = all_passes()[pass].name;
  return {std::string(name), name == kPassWithIo ? io_ : std::nullopt};
}

void PassesPanel::refresh(Changes changes) {
  if (changes.model) start_previews();
}

void PassesPanel::start_previews() {
  std::vector<Choice> choices;
  for (const std::optional<DataType> type :
       {std::optional<DataType>(), {DataType::INT8}, {DataType::INT16}, {DataType::FLOAT32}}) {
    const auto take = [=, this] {
      io_ = type;
      picked_ = chosen_;
      start_previews();
    };
    choices.push_back(
        {shown(type_name(type.value_or(DataType::UINT8))) + " in and out", take, type == io_});
  }
  io_choice_->set_choices(std::move(choices));
  std::vector<PassStep> steps;
  for (size_t i = 0; i < all_passes().size(); ++i) steps.push_back(step(i));
  const auto show = [this, model = snapshot().prepared](Previews previews) {
    if (model == snapshot().prepared) show_passes(std::move(previews));
  };
  previewing_.start(
      [this, show, steps, model = snapshot().prepared](Progress& progress) {
        Previews previews;
        for (const PassStep& each : steps) {
          progress.check();
          previews.push_back(std::make_shared<const Preview>(preview_of(model->model(), each)));
          previewing_.post(progress, std::bind_front(show, previews));
        }
        return previews;
      },
      show);
  show_passes({});
}

void PassesPanel::show_passes(Previews previews) {
  previews_ = std::move(previews);
  pass_rows_->reset(
      static_cast<int>(all_passes().size()),
      [previews = previews_, applied = applied_](int row, int column, int role) -> QVariant {
        const PassTraits& pass = all_passes()[row];
        const Preview* preview = row < std::ssize(previews) ? previews[row].get() : nullptr;
        if (role == Qt::ToolTipRole) return shown(pass.summary);
        if (role == Qt::ForegroundRole && preview != nullptr && preview->changes == 0)
          return theme().faint_text;
        if (role != Qt::DisplayRole) return {};
        if (column == 0) return shown(pass.name);
        if (preview == nullptr) return "…";
        QStringList parts;
        if (std::ranges::count(applied, pass.name, &PassStep::name) > 0) parts << "applied";
        if (preview->changes > 0) parts << shown(count_of(preview->changes, "change"));
        if (const int64_t left = std::ssize(preview->notes) - preview->changes; left > 0)
          parts << QString("%1 left alone").arg(left);
        if (!preview->fault.isEmpty()) parts << "refused";
        return parts.isEmpty() ? "nothing to do" : parts.join(", ");
      });
  show_chosen();
}

void PassesPanel::show_chosen() {
  const auto useful =
      std::ranges::find_if(previews_, [](const auto& preview) { return preview->changes > 0; });
  chosen_ = picked_.value_or(useful == previews_.end() ? 0 : useful - previews_.begin());
  passes_->mark_row(static_cast<int>(chosen_));
  const auto preview = chosen_ < previews_.size() ? previews_[chosen_] : nullptr;
  const PassTraits& pass = all_passes()[chosen_];
  const bool changes = preview && preview->changes > 0;
  summary_->setText(
      shown(pass.summary) + '.' +
      (changes ? "\nThe model then has " + shown(format_bytes(preview->bytes)) + '.' : ""));
  io_choice_->setVisible(pass.name == kPassWithIo);
  apply_->setEnabled(changes);
  notes_->set_placeholder(!preview                   ? "Trying it…"
                          : preview->fault.isEmpty() ? "It finds nothing to change in this model."
                                                     : preview->fault);
  if (std::exchange(listed_, preview) == preview) return;
  note_rows_->reset(
      preview ? static_cast<int>(preview->notes.size()) : 0,
      [preview](int row, int column, int role) -> QVariant {
        const PassNote& note = preview->notes[row];
        if (role == Qt::ForegroundRole && column == 0)
          return note.changed ? theme().good : theme().warning;
        if (role != Qt::DisplayRole) return {};
        return column == 1 ? shown(note.text) : note.changed ? "Change" : "Left alone";
      });
}

}  // namespace ql::ui
