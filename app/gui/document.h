#pragma once

#include <QUndoStack>
#include <optional>

#include "core/pipeline/project.h"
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
};

/// Reads the project, or makes one for a model. Throws Error.
Project project_for(const OpenRequest& request);

/// The open project with its undo stack, its selection, and the jobs that keep the snapshot up to
/// date with it:
///
///     model -> samples -> statistics -> assessment        after every edit
///                                    -> outcome -> comparison, export     on request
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
  const Snapshot& snapshot() const { return snapshot_; }
  const Selection& selection() const { return selection_; }
  QUndoStack& undo_stack() { return undo_; }
  /// Why the last Quantize gave nothing, until the next edit.
  const QString& quantize_fault() const { return quantize_fault_; }
  /// Those that the user may wait for, the most telling first.
  std::vector<Job*> jobs();

  /// What is open stays so until the other has been read.
  void open(const OpenRequest& request);
  void select(const Selection& selection);

  /// Each of these is one undo step, unless it changes nothing.
  void edit(const RecipeEdit& edit);
  void set_settings(const Settings& settings, const QString& description);
  void load_recipe(const std::filesystem::path& file);
  /// Refuses data that does not fit the model, and then changes nothing.
  void set_data(const std::vector<DataSource>& data, const QString& description);

  void quantize();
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

 private:
  class Change;

  void change_to(Project project, const QString& description);
  void adopt(Project project);
  void load_samples();
  void calibrate();
  void plan();
  void start_quantizing();
  void compare();

  Project project_;
  std::filesystem::path project_file_;
  Snapshot snapshot_;
  Selection selection_;
  QUndoStack undo_;
  QString quantize_fault_;
  /// Quantize was asked for while the data was still on its way.
  bool quantize_waits_ = false;
  Job opening_{this};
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
