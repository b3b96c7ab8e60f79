#pragma once

#include <QObject>
#include <QPointer>

#include "app/gui/document.h"
#include "app/gui/recovery.h"
#include "widgets/common/controls.h"

namespace ql::ui {

/// The commands that ask the user something before they reach the document: opening, adding data,
/// saving and exporting. It also remembers recent files, and edits that a crash would lose.
class FileCommands : public QObject {
  Q_OBJECT

 public:
  FileCommands(Document& document, QWidget* window);

  void ask_and_open();
  /// These ask about unsaved edits first.
  void open(const OpenRequest& request);
  void open_example();
  /// Calls `proceed` at once if there are none, or when they are saved or given up.
  void settle_unsaved_edits(const std::function<void()>& proceed);

  /// Models and projects are opened, recipes used, and all else is taken for data.
  void take_dropped(const std::vector<std::filesystem::path>& paths);

  void ask_and_add_files();
  void ask_and_add_folder();
  /// `photos`, if any, are filled in for the first input that takes them.
  void ask_for_each_input(SubgraphId entry, const std::filesystem::path& photos = {});
  void adjust_photos(size_t source);
  void set_sequences(bool on);
  /// With a source for one input go those for the other inputs of its signature.
  void remove_data(size_t source);

  void ask_and_load_recipe();
  /// For AI Edge Quantizer, it says afterwards what had to be left out.
  void ask_and_save_recipe(bool for_aeq);
  void save(const std::function<void()>& then = {});
  void ask_and_save(const std::function<void()>& then = {});
  void ask_and_export();

  std::vector<Choice> recent_files();
  std::vector<Choice> recoverable_edits();
  /// Beside the model, with `ending` in place of its extension.
  std::filesystem::path suggestion(const char* ending) const;

 Q_SIGNALS:
  void link_followed(const ql::Phrase::Link& target);

 private:
  void add_data(const std::vector<std::filesystem::path>& paths);
  /// Asks for the options of `data[photos]`, which are photos, and then sets the data.
  void set_data_with_photos(std::vector<DataSource> data, const std::vector<size_t>& photos,
                            const QString& description);
  void ask_about(const DataQuestion& question, const std::vector<DataSource>& data,
                 const QString& description);
  void remember(const std::filesystem::path& path);

  Document& document_;
  QWidget* window_;
  Recovery recovery_{this};
  /// Of the model that `exported_for_` names.
  ExportFiles last_export_;
  std::filesystem::path exported_for_;
  Job sorting_{this};
};

}  // namespace ql::ui
