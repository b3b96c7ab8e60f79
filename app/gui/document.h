#pragma once

#include <QUndoStack>
#include <deque>
#include <optional>

#include "core/pipeline/bundle.h"
#include "core/pipeline/tune.h"
#include "widgets/common/job.h"
#include "widgets/common/selection.h"
#include "widgets/common/snapshot.h"
#include "widgets/dialogs/export_dialog.h"

namespace ql::ui {

/// What to open: a model or a project, and what the command line adds to it.
struct OpenRequest {
  std::filesystem::path path;
  /// A preset or a file.
  std::string recipe;
  std::vector<std::filesystem::path> data;
  /// Quantize as soon as the data is in.
  bool quantize = false;
  /// `path` is a recovery file, and no place to save to.
  bool recovering = false;
  /// To read only the model again: the project as it is now, and whether that has unsaved edits.
  std::optional<Project> kept;
  bool unsaved = false;
};

/// Reads the project, or makes one for a model. Throws Error.
Project project_for(const OpenRequest& request);

/// The pass that Tune tries first, and that a recipe's `prune_channels` stands for.
constexpr auto kPruningPass = "prune-channels";

/// The open project with its undo stack, its selection, and the jobs that keep the snapshot up to
/// date with it:
///
///     model -> samples -> statistics -> assessment        after every edit
///                                    -> outcome -> comparison, export     on request
///                     -> sensitivity, tuning                           on request
///
/// Every call returns at once. A job's result is dropped if what it was made from has changed.
class Document : public QObject {
  Q_OBJECT

 public:
  explicit Document(QObject* parent);

  bool is_open() const { return snapshot_.prepared != nullptr; }
  const Project& project() const { return project_; }
  /// Empty until the project is saved.
  const std::filesystem::path& project_file() const { return project_file_; }
  /// Null unless the project is for a whole bundle.
  const Bundle* bundle() const { return bundle_.get(); }
  const Snapshot& snapshot() const { return snapshot_; }
  const Selection& selection() const { return selection_; }
  QUndoStack& undo_stack() { return undo_; }
  /// Why the last Quantize gave nothing, until the next edit.
  const QString& quantize_fault() const { return quantize_fault_; }
  /// Those that the user may wait for, the most telling first.
  std::vector<Job*> jobs();
  Job& tuning_job() { return tuning_; }
  Job& sensitivity_job() { return measuring_; }

  /// What is open stays so until the other has been read.
  void open(const OpenRequest& request);
  /// Shows another model of the bundle. That is no edit.
  void turn_to(const std::filesystem::path& model);
  void select(const Selection& selection);

  /// Each of these is one undo step, unless it changes nothing.
  void edit(const RecipeEdit& edit);
  void set_settings(const Settings& settings, const QString& description);
  void load_recipe(const std::filesystem::path& file);
  /// Refuses data that does not fit the model, and then changes nothing.
  void set_data(const std::vector<DataSource>& data, const QString& description);
  /// The recipe stays with the ops and tensors that it was about.
  void apply_pass(const PassStep& step) { apply_pass_then(step, {}); }

  void quantize();
  void measure_sensitivity();
  /// A recipe that meets the goal is put to use, as one undo step. If the model has dead channels,
  /// the pass that removes them runs first, as another.
  void tune(const TuneGoal& goal);
  /// Writes the fresh outcome.
  void export_files(const ExportFiles& files);
  void save(const std::filesystem::path& file, const std::function<void()>& then = {});
  /// Runs `write` as a job, which must not replace an input, and announces `file`.
  void write_aside(const std::filesystem::path& file, const std::function<void()>& write);
  void cancel_jobs();

 Q_SIGNALS:
  void opened(const std::filesystem::path& path);
  /// The snapshot or the selection.
  void changed();
  void failed(const QString& cause);
  void wrote(const QString& message);
  /// `data` was not read, because one of its files can be read in several ways.
  void asked(const ql::DataQuestion& question, const std::vector<ql::DataSource>& data,
             const QString& description);
  /// Of how the data was read, such as how many files were skipped.
  void noted(const QString& message);

 private:
  class Change;

  /// A project with the model that its recipe is about, so that undoing a pass takes no time.
  struct State {
    Project project;
    std::shared_ptr<const PreparedModel> prepared;
    int64_t pass_bytes = 0;
  };

  static State load(Project project);
  /// `state` has the outcome of the project's own model; the others are quantized here.
  static uint64_t export_whole_bundle(const Project& project, const Bundle& bundle,
                                      const Snapshot& state, const std::filesystem::path& file,
                                      const std::vector<std::filesystem::path>& inputs,
                                      Progress& progress);
  /// With the same model.
  void change_to(Project project, const QString& description);
  void push(State state, const QString& description);
  void adopt(State state);
  void carry_out_next_edit();
  QuantizeRequest quantize_request() const;
  QuantizeRequest search_request() const;
  void take_outcome(std::shared_ptr<const Outcome> outcome);
  /// load_data() for a job, which passes a question on to the GUI thread.
  Samples read_data(const Model& model, const std::vector<DataSource>& data,
                    const QString& description, Progress& progress);
  void load_samples();
  void calibrate();
  void plan();
  void apply_pass_then(const PassStep& step, const std::function<void()>& then);
  void start_quantizing();
  void start_tuning(const TuneGoal& goal);
  void compare();

  Project project_;
  std::filesystem::path project_file_;
  std::shared_ptr<const Bundle> bundle_;
  Snapshot snapshot_;
  Selection selection_;
  QUndoStack undo_;
  QString quantize_fault_;
  /// Quantize was asked for while the data was still on its way.
  bool quantize_waits_ = false;
  /// Tune goes on with this once the pruned model has been calibrated.
  std::optional<TuneGoal> waiting_goal_;
  /// Of a model so large that finding an edit's rules is a job, and whether Quantize follows them.
  std::deque<RecipeEdit> waiting_edits_;
  bool quantize_after_edits_ = false;
  Job opening_{this};
  Job rewriting_{this};
  Job editing_{this};
  Job measuring_{this};
  Job tuning_{this};
  Job checking_{this};
  Job calibrating_{this};
  Job planning_{this};
  Job quantizing_{this};
  Job comparing_{this};
  Job exporting_{this};
  Job saving_{this};
  Job writing_{this};
  Job freeing_{this};
};

}  // namespace ql::ui
