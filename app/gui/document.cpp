#include "app/gui/document.h"

#include "core/calibration/calibrate.h"
#include "core/format/tflite.h"
#include "core/recipe/recipe_json.h"
#include "core/support/output_file.h"
#include "core/support/text.h"
#include "widgets/common/figures.h"
#include "widgets/common/wording.h"
#include "widgets/dialogs/report.h"

namespace ql::ui {

namespace {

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

/// Undo swaps one value for another.
class Document::Change : public QUndoCommand {
 public:
  Change(Document& document, Project after, const QString& description)
      : QUndoCommand(without_mnemonic(description)),
        document_(document),
        other_(std::move(after)) {}

  void redo() override { document_.adopt(std::exchange(other_, document_.project_)); }
  void undo() override { redo(); }

 private:
  Document& document_;
  Project other_;
};

Project project_for(const OpenRequest& request) {
  Project project = is_project_path(request.path)
                        ? read_project(request.path)
                        : Project{std::filesystem::absolute(request.path)};
  if (!request.recipe.empty() || !is_project_path(request.path)) {
    project.settings.recipe =
        load_recipe(request.recipe.empty() ? "static_wi8_ai8" : request.recipe);
  }
  for (const auto& path : request.data) project.data.push_back({std::filesystem::absolute(path)});
  return project;
}

Document::Document(QObject* parent) : QObject(parent) {
  for (Job* job : {&opening_, &checking_, &comparing_, &exporting_, &saving_, &writing_}) {
    connect(job, &Job::failed, this, &Document::failed);
  }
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
  return {&opening_,     &exporting_,  &saving_,    &writing_, &checking_,
          &calibrating_, &quantizing_, &comparing_, &planning_};
}

void Document::open(const OpenRequest& request) {
  opening_.start(
      [request](Progress& progress) {
        progress.begin("Opening " + request.path.filename().string(), 1);
        Project project = project_for(request);
        auto model = open_model(project.model);
        return std::pair(std::move(project), std::move(model));
      },
      [this, request](std::pair<Project, std::shared_ptr<const PreparedModel>> read) {
        // Files that are being written are finished: they hold what they need.
        for (Job* job : {&checking_, &calibrating_, &quantizing_, &comparing_}) job->cancel();
        const bool saved = is_project_path(request.path) && !request.recovering;
        project_file_ = saved ? std::filesystem::absolute(request.path) : "";
        project_ = {};
        selection_ = {};
        snapshot_ = {std::move(read.second)};
        undo_.clear();
        adopt(std::move(read.first));
        if (request.recovering || (saved && (!request.recipe.empty() || !request.data.empty()))) {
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
  Project project = project_;
  project.settings.recipe = edited(std::move(project.settings.recipe), snapshot_.model(), edit);
  change_to(std::move(project), shown(describe(snapshot_.model(), edit), 80));
}

void Document::set_settings(const Settings& settings, const QString& description) {
  change_to({project_.model, project_.data, settings}, description);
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
      [model = snapshot_.prepared, data, adds](Progress& progress) {
        progress.begin("Reading the data", 1);
        return adds ? load_data(model->model(), data).size() : 0;
      },
      [=, this](int64_t) {
        change_to({project_.model, data, project_.settings}, description);
      });
}

void Document::change_to(Project project, const QString& description) {
  if (project != project_) undo_.push(new Change(*this, std::move(project), description));
}

void Document::adopt(Project project) {
  const bool other_data = project.data != project_.data;
  project_ = std::move(project);
  snapshot_.settings = std::make_shared<const Settings>(project_.settings);
  quantizing_.cancel();
  quantize_waits_ = false;
  quantize_fault_.clear();
  if (other_data) load_samples();
  snapshot_.stale = snapshot_.outcome && snapshot_.outcome->settings != project_.settings;
  plan();
  Q_EMIT changed();
}

void Document::load_samples() {
  calibrating_.cancel();
  comparing_.cancel();
  snapshot_ = {snapshot_.prepared, snapshot_.settings, snapshot_.assessment,
               snapshot_.recipe_fault};
  if (project_.data.empty()) return;
  snapshot_.calibrating = true;
  calibrating_.start(
      [model = snapshot_.prepared, data = project_.data](Progress& progress) {
        progress.begin("Reading the data", 1);
        return std::make_shared<const Samples>(load_data(model->model(), data));
      },
      [this](std::shared_ptr<const Samples> samples) {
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
  if (quantizing_.running()) return;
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

void Document::start_quantizing() {
  QuantizeRequest request{.model = snapshot_.prepared,
                          .settings = project_.settings,
                          .statistics = snapshot_.statistics};
  if (snapshot_.samples) request.samples = *snapshot_.samples;
  quantizing_.start(
      [request](Progress& progress) {
        progress.begin("Quantizing", 1);
        Outcome outcome{request.settings, ql::quantize(request, progress)};
        outcome.bytes = tflite_size(outcome.quantized.model);
        const auto obstacles = export_obstacles(*request.model, outcome.quantized);
        outcome.obstacles = {obstacles.begin(), obstacles.end()};
        return std::make_shared<const Outcome>(std::move(outcome));
      },
      [this](std::shared_ptr<const Outcome> outcome) {
        snapshot_.outcome = std::move(outcome);
        snapshot_.comparison = nullptr;
        snapshot_.stale = false;
        plan();
        compare();
        Q_EMIT changed();
      });
}

void Document::compare() {
  if (!snapshot_.samples) return;
  comparing_.start(
      [state = snapshot_](Progress& progress) {
        return std::make_shared<const Comparison>(
            ql::compare(state.model(), state.outcome->quantized.model, *state.samples, progress));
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
      [state = snapshot_, files, inputs, facts = outcome_facts(snapshot_),
       command = export_command(project_, undo_.isClean() ? project_file_ : "", files)](
          Progress& progress) mutable {
        if (files.with_recipe) refuse_to_overwrite(files.recipe(), inputs);
        if (files.with_report) refuse_to_overwrite(files.report(), inputs);
        const Outcome& outcome = *state.outcome;
        const uint64_t bytes =
            export_model(*state.prepared, outcome.quantized, files.model, inputs, progress);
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
        if (saved.model != project_.model) return;
        project_file_ = std::filesystem::absolute(file);
        saved == project_ ? undo_.setClean() : undo_.resetClean();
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
  for (Job* job : {&opening_, &checking_, &calibrating_, &quantizing_, &comparing_, &exporting_})
    job->cancel();
  quantize_waits_ = false;
  if (std::exchange(snapshot_.calibrating, false)) snapshot_.statistics = nullptr;
  Q_EMIT changed();
}

}  // namespace ql::ui
