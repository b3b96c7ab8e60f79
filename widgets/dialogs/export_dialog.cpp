#include "widgets/dialogs/export_dialog.h"

#include <QApplication>
#include <QCheckBox>
#include <QClipboard>
#include <QFileInfo>
#include <QFormLayout>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>
#include <QSpinBox>

#include "core/analysis/file_shares.h"
#include "core/pipeline/bundle.h"
#include "core/support/text.h"
#include "widgets/common/controls.h"
#include "widgets/common/figures.h"
#include "widgets/common/footprint.h"
#include "widgets/common/sheet.h"
#include "widgets/common/theme.h"
#include "widgets/common/wording.h"
#include "widgets/dialogs/file_dialogs.h"
#include "widgets/lists/problems_panel.h"
#include "widgets/recipe/settings_choices.h"

namespace ql::ui {
namespace {

/// For a POSIX shell.
std::string shell_word(const std::filesystem::path& path) {
  std::error_code ignored;
  const std::string near = std::filesystem::proximate(path, ignored);
  std::string word = near.empty() || near.starts_with("..") ? path.string() : near;
  if (word.starts_with('-')) word.insert(0, "./");
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("/._-+").find(c) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + '\'';
}

bool needs_project(const Project& project) {
  return project.whole_bundle || !project.passes.empty() ||
         std::ranges::any_of(project.data, [](const DataSource& source) {
           return source.options != SampleOptions() || !source.input.empty();
         });
}

/// What becomes of each model of a bundle.
Facts bundle_facts(const Project& project) {
  Facts facts;
  const auto add = [&](const Project& part, const char* note) {
    const std::string path = part.model.filename();
    const std::string preset = preset_name(part.settings.recipe);
    facts.emplace_back(shown(path.substr(path.rfind('#') + 1)),
                       escaped(is_left_alone(part) ? "copied as it is"
                               : preset.empty()    ? "its own recipe"
                                                   : preset) +
                           faint(note));
  };
  add(project, "; described above");
  for (const Project& other : project.other_models) add(other, "");
  facts.emplace_back("Other sections", "copied as they are");
  return facts;
}

/// The preset that the recipe is but for its limit on memory, which is an option of its own.
std::string preset_behind(Recipe recipe) {
  recipe.max_ram = 0;
  return preset_name(recipe);
}

std::string destination_words(const ExportFiles& files) {
  std::string words = files.strip_names ? " --strip-names" : "";
  if (files.with_c_array) words += " --c-array " + shell_word(files.options().c_array);
  return words + " -o " + shell_word(files.model);
}

QLayout* side_by_side(QWidget* wide, QWidget* narrow) {
  auto* row = new QHBoxLayout;
  row->addWidget(wide, 1);
  row->addWidget(narrow);
  return row;
}

}  // namespace

std::filesystem::path ExportFiles::recipe() const {
  return std::filesystem::path(model).replace_extension(".recipe.json");
}

std::filesystem::path ExportFiles::report() const {
  return std::filesystem::path(model).replace_extension(".report.html");
}

ExportOptions ExportFiles::options() const {
  return {strip_names, with_c_array ? std::filesystem::path(model).replace_extension(".cc") : ""};
}

std::string export_command(const Project& project, const std::filesystem::path& project_file,
                           const ExportFiles& files) {
  std::string command = "quantloupe-cli quantize ";
  if (!project_file.empty() || needs_project(project)) {
    return command + (project_file.empty() ? "PROJECT.qloupe" : shell_word(project_file)) +
           destination_words(files);
  }
  const Settings& settings = project.settings;
  const std::string preset = preset_behind(settings.recipe);
  command += shell_word(project.model) + " --recipe " +
             (preset.empty() ? shell_word(files.recipe()) : preset);
  for (const DataSource& source : project.data) command += " --data " + shell_word(source.path);
  if (settings.io)
    command += " --io " + (settings.io == DataType::FLOAT32 ? "float" : type_name(*settings.io));
  if (settings.target != Target::kLiteRt)
    command += fmt::format(" --target {}", traits_of(settings.target).key);
  if (!settings.refine) command += " --no-refine";
  if (!preset.empty() && settings.recipe.max_ram > 0)
    command += fmt::format(" --max-ram {}", settings.recipe.max_ram);
  return command + destination_words(files);
}

ExportDialog::ExportDialog(const ExportFiles& suggestion, QWidget* parent)
    : QDialog(parent),
      io_(new ChoiceBox("Inputs and outputs")),
      target_(new ChoiceBox("Target")),
      findings_(new Sheet),
      path_(new QLineEdit(to_qt(suggestion.model))),
      recipe_(new QCheckBox("Its recipe, as JSON")),
      report_(new QCheckBox("A report, as one HTML file")),
      c_array_(new QCheckBox("A C array")),
      strip_names_(new QCheckBox("Strip names")),
      ram_(new QSpinBox),
      command_(new QLineEdit),
      note_(plain_label({}, true)),
      export_(push_button(
          "Export", [this] { accept(); }, true)) {
  setAttribute(Qt::WA_DeleteOnClose);
  setWindowTitle("Export");
  resize(780, 480);
  path_->setAccessibleName("File");
  findings_->setAccessibleName("Findings");
  recipe_->setChecked(suggestion.with_recipe);
  report_->setChecked(suggestion.with_report);
  c_array_->setChecked(suggestion.with_c_array);
  strip_names_->setChecked(suggestion.strip_names);
  strip_names_->setToolTip("Only inputs and outputs keep their names.");
  ram_->setAccessibleName("Memory limit");
  ram_->setRange(0, std::numeric_limits<int>::max());
  ram_->setSingleStep(1024);
  ram_->setSpecialValueText("none");
  ram_->setSuffix(" B");
  ram_->setKeyboardTracking(false);
  command_->setAccessibleName("Command");
  command_->setReadOnly(true);
  findings_->setStyleSheet("ql--ui--Sheet { border: 1px solid " + theme().border.name() + "; }");
  note_->setWordWrap(true);
  export_->setDefault(true);
  QPushButton* browse = push_button("Browse…", [this] {
    ask_where_to_save(
        this, "Export",
        project_.whole_bundle ? "LiteRT-LM bundle (*.litertlm)" : "LiteRT model (*.tflite)",
        files().model, [this](const auto& path) { path_->setText(to_qt(path)); });
  });
  QPushButton* copy =
      push_button("Copy", [this] { QApplication::clipboard()->setText(command_->text()); });

  auto* choices = new QHBoxLayout;
  choices->addWidget(new QLabel("Inputs and outputs"));
  choices->addWidget(io_, 1);
  choices->addSpacing(12);
  choices->addWidget(new QLabel("Target"));
  choices->addWidget(target_, 1);
  choices->addSpacing(12);
  choices->addWidget(new QLabel("Memory limit"));
  choices->addWidget(ram_);
  auto* form = new QFormLayout;
  QLayout* file = side_by_side(path_, browse);
  file->addWidget(strip_names_);
  form->addRow("File", file);
  auto* extras = new QHBoxLayout;
  extras->addWidget(recipe_);
  extras->addWidget(report_);
  extras->addWidget(c_array_, 1);
  form->addRow("Beside it", extras);
  form->addRow("Command", side_by_side(command_, copy));
  auto* buttons = new QHBoxLayout;
  buttons->addWidget(note_, 1);
  buttons->addWidget(push_button("Cancel", [this] { reject(); }));
  buttons->addWidget(export_);
  auto* column = new QVBoxLayout(this);
  column->setContentsMargins(16, 16, 16, 16);
  column->setSpacing(10);
  column->addLayout(choices);
  column->addWidget(findings_, 1);
  column->addLayout(form);
  column->addLayout(buttons);
  path_->setFocus();

  connect(path_, &QLineEdit::textChanged, this, &ExportDialog::show_destination);
  for (QCheckBox* box : {recipe_, report_, c_array_, strip_names_})
    connect(box, &QCheckBox::toggled, this, &ExportDialog::show_destination);
  connect(ram_, &QSpinBox::valueChanged, this, [this](int bytes) {
    Settings settings = *snapshot_.settings;
    settings.recipe.max_ram = bytes;
    Q_EMIT settings_requested(settings, "Change the limit on memory");
  });
  connect(findings_, &Sheet::edit_requested, this, &ExportDialog::edit_requested);
  connect(findings_, &Sheet::link_followed, this, [this](const Phrase::Link& target) {
    Q_EMIT link_followed(target);
    reject();
  });
}

ExportFiles ExportDialog::files() const {
  const bool one_model = !project_.whole_bundle;
  return {to_path(path_->text()), recipe_->isChecked(), report_->isChecked(),
          one_model && c_array_->isChecked(), one_model && strip_names_->isChecked()};
}

void ExportDialog::present(const Snapshot& snapshot, const Project& project,
                           const std::filesystem::path& project_file, const QString& fault) {
  if (snapshot.settings != snapshot_.settings) {
    const SettingsRequest request = std::bind_front(&ExportDialog::settings_requested, this);
    io_->set_choices(io_choices(*snapshot.settings, request));
    target_->set_choices(target_choices(*snapshot.settings, request));
    const QSignalBlocker quiet(ram_);
    ram_->setValue(
        static_cast<int>(std::min<int64_t>(snapshot.settings->recipe.max_ram, ram_->maximum())));
  }
  for (QCheckBox* box : {c_array_, strip_names_}) box->setVisible(!project.whole_bundle);
  snapshot_ = snapshot;
  project_ = project;
  project_file_ = project_file;
  show_findings(fault);
  show_destination();
}

void ExportDialog::show_findings(const QString& fault) {
  std::vector<Problem> problems = problems_of(snapshot_);
  if (!fault.isEmpty() && !std::ranges::any_of(problems, &Problem::stops_export)) {
    problems.insert(problems.begin(), {true, {Cause::kNone, "{}.", fault.toStdString()}});
  }
  const bool stopped = std::ranges::any_of(problems, &Problem::stops_export);
  const Outcome* outcome = snapshot_.fresh_outcome();
  blocked_ = stopped || outcome == nullptr;
  findings_->begin(true);
  const QString target = shown(traits_of(snapshot_.settings->target).title);
  findings_->title(stopped    ? "Cannot be exported yet"
                   : blocked_ ? "Quantizing…"
                              : "Ready for " + target,
                   {});
  if (outcome != nullptr) {
    Facts facts = outcome_facts(snapshot_);
    const Quantized& exported = outcome->quantized;
    facts.emplace(facts.begin() + 1, "Memory",
                  memory_figure(snapshot_.model(), exported.model, exported.memory, findings_));
    const uint64_t names = file_shares(exported.model, outcome->bytes)[2].bytes;
    facts.front().second += faint(", of which names take " + escaped(format_bytes(names)));
    findings_->facts(facts);
  }
  add_problems(*findings_, snapshot_.model(), problems);
  if (project_.whole_bundle) {
    findings_->heading("The bundle");
    findings_->facts(bundle_facts(project_));
  }
  findings_->finish();
}

void ExportDialog::show_destination() {
  if (!snapshot_.prepared) return;
  const ExportFiles chosen = files();
  command_->setText(QString::fromStdString(export_command(project_, project_file_, chosen)));
  command_->setCursorPosition(0);
  QStringList replaced;
  const auto check = [&](bool wanted, const std::filesystem::path& file) {
    if (wanted && QFileInfo::exists(to_qt(file))) replaced << shown(file.filename().string());
  };
  check(true, chosen.model);
  check(chosen.with_recipe, chosen.recipe());
  check(chosen.with_report, chosen.report());
  check(chosen.with_c_array, chosen.options().c_array);
  QString note;
  if (!replaced.isEmpty()) {
    note = "Replaces " + replaced.join(", ") + '.';
  } else if (project_file_.empty() && needs_project(project_)) {
    note = "The command needs the project saved.";
  } else if (project_file_.empty() && !chosen.with_recipe &&
             preset_behind(project_.settings.recipe).empty()) {
    note = "The command needs the recipe beside the model.";
  }
  note_->setText(note);
  export_->setText(replaced.isEmpty() ? "Export" : "Replace");
  export_->setEnabled(!blocked_ && chosen.model.has_filename());
}

}  // namespace ql::ui
