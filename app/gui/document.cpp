#include "app/gui/document.h"

#include "core/calibration/calibrate.h"
#include "core/recipe/recipe_json.h"
#include "core/support/output_file.h"
#include "core/support/text.h"
#include "widgets/common/figures.h"
#include "widgets/common/wording.h"
#include "widgets/dialogs/report.h"

namespace ql::ui {

namespace {

/// Naming an op in a rule takes a look at every other, which for more ops than this is felt.
constexpr size_t kMostOpsEditedAtOnce = 20'000;

/// The graph has to be that of the model which is quantized, so a recipe's pruning becomes a pass.
void prune_by_pass(Project& part) {
  if (std::exchange(part.settings.recipe.prune_channels, false))
    part.passes.push_back({kPruningPass});
}

/// Gives each model of a bundle the recipe that a preset or a file has for it, if any.
void use_recipes(Project& project, const std::string& preset_or_path) {
  const Bundle bundle = bundle_of(project);
  std::vector<std::filesystem::path> files;
  for (auto& [section, recipe] : recipes_for(bundle, load_recipe_map(preset_or_path, files))) {
    const std::filesystem::path model = bundle.path_of(section);
    const auto other = std::ranges::find(project.other_models, model, &Project::model);
    if (other != project.other_models.end()) other->settings.recipe = recipe;
    if (project.model == model) project.settings.recipe = recipe;
  }
}

/// Only Quantize refines and runs the guards that need samples, so its plan is the last word.
Plan plan_for(const Snapshot& state) {
  if (const Outcome* outcome = state.fresh_outcome()) return outcome->quantized.plan;
  Constraints constraints;
  // After an edit the last refinement stands in, so that scales change only where the edit reaches.
  if (state.outcome && state.outcome->settings.refine == state.settings->refine &&
      state.outcome->settings.recipe.ranges == state.settings->recipe.ranges) {
    constraints.refinement = state.outcome->quantized.plan.refinement;
  }
  return make_plan(*state.prepared, *state.settings,
                   state.calibrating ? nullptr : state.statistics.get(), constraints);
}

}  // namespace

/// Undo swaps one value for another. In a bundle it also turns to the model that was edited.
class Document::Change : public QUndoCommand {
 public:
  Change(Document& document, State after, const QString& description)
      : QUndoCommand(without_mnemonic(description)),
        document_(document),
        before_{document.project_, document.snapshot_.prepared, document.snapshot_.pass_bytes},
        after_(std::move(after)) {}

  void redo() override { document_.adopt(after_); }
  void undo() override { document_.adopt(before_); }

 private:
  Document& document_;
  State before_;
  State after_;
};

Project project_for(const OpenRequest& request) {
  if (request.kept) return *request.kept;
  const bool is_project = is_project_path(request.path);
  const std::filesystem::path path = std::filesystem::absolute(request.path);
  Project project = is_project        ? read_project(request.path)
                    : is_bundle(path) ? bundle_project(read_bundle(path))
                                      : Project{path};
  if (project.whole_bundle && (!request.recipe.empty() || !is_project)) {
    use_recipes(project, request.recipe.empty() ? "dynamic_wi8_afp32" : request.recipe);
  } else if (!request.recipe.empty() || !is_project) {
    project.settings.recipe =
        load_recipe(request.recipe.empty() ? "static_wi8_ai8" : request.recipe);
  }
  for (const auto& data : request.data) project.data.push_back({std::filesystem::absolute(data)});
  prune_by_pass(project);
  for (Project& other : project.other_models) prune_by_pass(other);
  return project;
}

Document::Document(QObject* parent) : QObject(parent) {
  for (Job* job : {&opening_, &rewriting_, &editing_, &measuring_, &tuning_, &checking_,
                   &comparing_, &exporting_, &saving_, &writing_}) {
    connect(job, &Job::failed, this, &Document::failed);
  }
  connect(&editing_, &Job::failed, this, [this] { waiting_edits_.clear(); });
  connect(&calibrating_, &Job::failed, this, [this](const QString& cause) {
    snapshot_.data_fault = cause;
    snapshot_.statistics = nullptr;
    snapshot_.calibrating = quantize_waits_ = false;
    Q_EMIT changed();
    Q_EMIT failed(cause);
  });
  connect(&planning_, &Job::failed, this, [this](const QString& cause) {
    snapshot_.assessment = nullptr;
    snapshot_.recipe_fault = cause;
    Q_EMIT changed();
  });
  connect(&quantizing_, &Job::failed, this, [this](const QString& cause) {
    quantize_fault_ = cause;
    Q_EMIT changed();
    Q_EMIT failed(cause);
  });
}

std::vector<Job*> Document::jobs() {
  return {&opening_, &exporting_, &saving_,     &writing_,   &checking_, &rewriting_, &calibrating_,
          &tuning_,  &measuring_, &quantizing_, &comparing_, &editing_,  &planning_};
}

void Document::open(const OpenRequest& request) {
  opening_.start(
      [request](Progress& progress) {
        progress.begin("Opening " + request.path.filename().string(), 1);
        State state = load(project_for(request));
        std::shared_ptr<const Bundle> bundle;
        if (state.project.whole_bundle) {
          bundle = std::make_shared<const Bundle>(bundle_of(state.project));
          parts_of(state.project, *bundle);
        }
        return std::pair(std::move(state), std::move(bundle));
      },
      [this, request](std::pair<State, std::shared_ptr<const Bundle>> read) {
        const bool saved = is_project_path(request.path) && !request.recovering;
        project_file_ = saved ? std::filesystem::absolute(request.path) : "";
        bundle_ = std::move(read.second);
        undo_.clear();
        adopt(std::move(read.first));
        if (request.recovering || request.unsaved ||
            (saved && (!request.recipe.empty() || !request.data.empty()))) {
          undo_.resetClean();
        }
        Q_EMIT opened(request.recovering ? project_.model
                                         : std::filesystem::absolute(request.path));
        if (request.quantize) quantize();
      });
}

void Document::select(const Selection& selection) {
  if (std::exchange(selection_, selection) != selection) Q_EMIT changed();
}

void Document::edit(const RecipeEdit& edit) {
  size_t ops = 0;
  for (const Subgraph& graph : snapshot_.model().subgraphs) ops += graph.ops.size();
  if (ops > kMostOpsEditedAtOnce) {
    waiting_edits_.push_back(edit);
    if (waiting_edits_.size() == 1) carry_out_next_edit();
    return;
  }
  Project project = project_;
  project.settings.recipe = edited(std::move(project.settings.recipe), snapshot_.model(), edit);
  change_to(std::move(project), shown(describe(snapshot_.model(), edit), 80));
}

void Document::carry_out_next_edit() {
  editing_.start([state = snapshot_, edit = waiting_edits_.front()](
                     Progress&) { return edited(state.settings->recipe, state.model(), edit); },
                 [this, before = snapshot_.settings](Recipe recipe) {
                   if (before != snapshot_.settings) return carry_out_next_edit();
                   const QString description =
                       shown(describe(snapshot_.model(), waiting_edits_.front()), 80);
                   waiting_edits_.pop_front();
                   Project project = project_;
                   project.settings.recipe = std::move(recipe);
                   change_to(std::move(project), description);
                   if (!waiting_edits_.empty()) return carry_out_next_edit();
                   if (quantize_after_edits_) quantize();
                 });
}

void Document::set_settings(const Settings& settings, const QString& description) {
  Project project = project_;
  project.settings = settings;
  change_to(std::move(project), description);
}

void Document::load_recipe(const std::filesystem::path& file) {
  checking_.start([file](Progress&) { return ql::load_recipe(file); },
                  [this, file](Recipe recipe) {
                    Project project = project_;
                    project.settings.recipe = std::move(recipe);
                    change_to(std::move(project), "Use " + shown(file.filename().string()));
                  });
}

void Document::set_data(const std::vector<DataSource>& data, const QString& description) {
  // Taking sources away is always allowed, so that several missing ones can go one by one.
  const bool adds = std::ranges::any_of(data, [&](const DataSource& source) {
    return std::ranges::count(project_.data, source) == 0;
  });
  checking_.start(
      [=, this, model = snapshot_.prepared](Progress& progress) {
        return adds ? read_data(model->model(), data, description, progress).size() : 0;
      },
      [=, this](int64_t) {
        Project project = project_;
        project.data = data;
        change_to(std::move(project), description);
      });
}

void Document::change_to(Project project, const QString& description) {
  const bool prunes = std::exchange(project.settings.recipe.prune_channels, false);
  if (project != project_)
    push({std::move(project), snapshot_.prepared, snapshot_.pass_bytes}, description);
  if (prunes) apply_pass({kPruningPass});
}

void Document::push(State state, const QString& description) {
  undo_.push(new Change(*this, std::move(state), description));
}

void Document::adopt(State state) {
  const bool other_model = state.prepared != snapshot_.prepared;
  const bool other_data = other_model || state.project.data != project_.data;
  if (other_model) {
    // Files that are being written are finished: they hold what they need.
    for (Job* job : {&rewriting_, &editing_, &checking_}) job->cancel();
    waiting_edits_.clear();
    quantize_after_edits_ = false;
    selection_ = {};
    snapshot_ = {std::move(state.prepared), state.pass_bytes};
  }
  project_ = std::move(state.project);
  snapshot_.settings = std::make_shared<const Settings>(project_.settings);
  quantizing_.cancel();
  quantize_waits_ = false;
  quantize_fault_.clear();
  if (other_data) load_samples();
  snapshot_.stale = snapshot_.outcome && snapshot_.outcome->settings != project_.settings;
  plan();
  Q_EMIT changed();
}

Samples Document::read_data(const Model& model, const std::vector<DataSource>& data,
                            const QString& description, Progress& progress) {
  progress.begin("Reading the data", 1);
  try {
    return load_data(model, data);
  } catch (const DataQuestion& question) {
    progress.check();
    QMetaObject::invokeMethod(this, [=, this] { Q_EMIT asked(question, data, description); });
    // Without the advice, which is for the command line.
    throw FileError(question.path(), question.details().doubt);
  }
}

void Document::load_samples() {
  waiting_goal_.reset();
  calibrating_.cancel();
  for (Job* job : {&comparing_, &measuring_, &tuning_}) job->cancel();
  snapshot_ = {snapshot_.prepared, snapshot_.pass_bytes, snapshot_.settings, snapshot_.assessment,
               snapshot_.recipe_fault};
  if (project_.data.empty()) return;
  snapshot_.calibrating = true;
  calibrating_.start(
      [this, model = snapshot_.prepared, data = project_.data](Progress& progress) {
        return std::make_shared<const Samples>(
            read_data(model->model(), data, "Say how the data is read", progress));
      },
      [this](std::shared_ptr<const Samples> samples) {
        if (const auto notes = samples->notes(); !notes.empty())
          Q_EMIT noted(shown(fmt::to_string(fmt::join(notes, "; "))));
        snapshot_.samples = std::move(samples);
        calibrate();
        Q_EMIT changed();
      });
}

void Document::calibrate() {
  const auto show = [this](const Statistics& statistics, bool partial) {
    snapshot_.statistics = std::make_shared<const Statistics>(statistics);
    snapshot_.calibrating = partial;
    if (!partial) plan();
    if (!partial && std::exchange(quantize_waits_, false)) start_quantizing();
    if (const auto goal = partial ? std::nullopt : std::exchange(waiting_goal_, {}))
      start_tuning(*goal);
    Q_EMIT changed();
  };
  calibrating_.start(
      [this, show, model = snapshot_.prepared, samples = snapshot_.samples](Progress& progress) {
        return ql::calibrate(model->model(), *samples, progress, [&](const Statistics& so_far) {
          calibrating_.post(progress, std::bind_front(show, so_far, true));
        });
      },
      [show](const Statistics& statistics) { show(statistics, false); });
}

void Document::plan() {
  planning_.start(
      [state = snapshot_](Progress& progress) {
        Plan made = plan_for(state);
        progress.check();
        return std::make_shared<const Assessment>(*state.prepared, *state.settings, std::move(made),
                                                  state.assessment.get());
      },
      [this](std::shared_ptr<const Assessment> assessment) {
        std::swap(snapshot_.assessment, assessment);
        snapshot_.recipe_fault.clear();
        Q_EMIT changed();
        // Freeing a large plan takes long enough to be felt.
        freeing_.start([old = std::move(assessment)](Progress&) { return true; }, [](bool) {});
      });
}

void Document::quantize() {
  quantize_after_edits_ = !waiting_edits_.empty();
  if (quantizing_.running() || quantize_after_edits_) return;
  quantize_fault_.clear();
  if (snapshot_.fresh_outcome() != nullptr) {
    if (!snapshot_.comparison && !comparing_.running()) compare();
    return;
  }
  // After a cancelled or failed calibration, it is tried again.
  if (!project_.data.empty() && !snapshot_.statistics && !snapshot_.calibrating) load_samples();
  quantize_waits_ = snapshot_.calibrating;
  if (!quantize_waits_) start_quantizing();
  Q_EMIT changed();
}

QuantizeRequest Document::quantize_request() const {
  QuantizeRequest request{.model = snapshot_.prepared,
                          .settings = project_.settings,
                          .statistics = snapshot_.calibrating ? nullptr : snapshot_.statistics};
  if (snapshot_.samples) request.samples = *snapshot_.samples;
  return request;
}

void Document::start_quantizing() {
  quantizing_.start(
      [request = quantize_request()](Progress& progress) {
        progress.begin("Quantizing", 1);
        return make_outcome(*request.model, request.settings, ql::quantize(request, progress));
      },
      std::bind_front(&Document::take_outcome, this));
}

void Document::take_outcome(std::shared_ptr<const Outcome> outcome) {
  snapshot_.outcome = std::move(outcome);
  snapshot_.comparison = nullptr;
  snapshot_.stale = false;
  plan();
  compare();
  Q_EMIT changed();
}

void Document::compare() {
  if (!snapshot_.samples) return;
  comparing_.start(
      [state = snapshot_](Progress& progress) {
        return std::make_shared<const Comparison>(
            ql::compare(state.model(), state.outcome->quantized.model, *state.samples, progress,
                        CompareScope::kEverything, state.outcome->settings.recipe.roles));
      },
      [this](std::shared_ptr<const Comparison> comparison) {
        snapshot_.comparison = std::move(comparison);
        Q_EMIT changed();
      });
}

void Document::export_files(const ExportFiles& files) {
  if (snapshot_.fresh_outcome() == nullptr) return;
  std::vector<std::filesystem::path> inputs = project_.inputs();
  if (!project_file_.empty()) inputs.push_back(project_file_);
  exporting_.start(
      [state = snapshot_, project = project_, bundle = bundle_, files, inputs,
       facts = outcome_facts(snapshot_),
       command = export_command(project_, undo_.isClean() ? project_file_ : "", files)](
          Progress& progress) mutable {
        if (files.with_recipe) refuse_to_overwrite(files.recipe(), inputs);
        if (files.with_report) refuse_to_overwrite(files.report(), inputs);
        const Outcome& outcome = *state.outcome;
        const uint64_t bytes =
            bundle ? export_whole_bundle(project, *bundle, state, files.model, inputs, progress)
                   : export_model(*state.prepared, outcome.quantized, files.model, inputs, progress,
                                  files.options());
        if (files.with_recipe) write_file(files.recipe(), format_recipe(outcome.settings.recipe));
        if (files.with_report) {
          // The one on show may still be of the plan before the guards.
          state.assessment = std::make_shared<const Assessment>(*state.prepared, outcome.settings,
                                                                outcome.quantized.plan, nullptr);
          write_file(files.report(), html_report(state, facts, command));
        }
        return bytes;
      },
      [this, files](uint64_t bytes) {
        Q_EMIT wrote(shown(
            fmt::format("Exported {} ({})", files.model.filename().string(), format_bytes(bytes))));
      });
}

void Document::save(const std::filesystem::path& file, const std::function<void()>& then) {
  saving_.start(
      [project = project_, file](Progress&) {
        write_project(project, file);
        return project;
      },
      [=, this](const Project& saved) {
        if (turned_to(saved, project_.model).model != project_.model) return;
        project_file_ = std::filesystem::absolute(file);
        turned_to(saved, project_.model) == project_ ? undo_.setClean() : undo_.resetClean();
        Q_EMIT wrote("Saved " + shown(file.filename().string()));
        Q_EMIT opened(project_file_);
        if (then) then();
      });
}

void Document::write_aside(const std::filesystem::path& file, const std::function<void()>& write) {
  writing_.start(
      [file, write, inputs = project_.inputs()](Progress& progress) {
        progress.begin("Writing " + file.filename().string(), 1);
        refuse_to_overwrite(file, inputs);
        write();
        return "Wrote " + shown(file.filename().string());
      },
      std::bind_front(&Document::wrote, this));
}

void Document::cancel_jobs() {
  for (Job* job : {&opening_, &rewriting_, &checking_, &calibrating_, &measuring_, &tuning_,
                   &quantizing_, &comparing_, &exporting_})
    job->cancel();
  quantize_waits_ = quantize_after_edits_ = false;
  if (std::exchange(snapshot_.calibrating, false)) snapshot_.statistics = nullptr;
  Q_EMIT changed();
}

}  // namespace ql::ui
