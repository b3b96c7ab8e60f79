#pragma once

#include <QLockFile>
#include <filesystem>
#include <memory>
#include <optional>

#include "core/pipeline/project.h"
#include "widgets/common/job.h"

namespace ql::ui {

/// Keeps a copy of the unsaved project on disk, so that a crash loses no edit. A lock beside the
/// copy tells one that a running window still owns from one that was left behind.
class Recovery {
 public:
  struct Orphan {
    std::filesystem::path file;
    std::filesystem::path model;
  };

  explicit Recovery(QObject* owner);
  /// An orderly end removes the copy.
  ~Recovery();

  /// Nothing removes the copy.
  void keep(const std::optional<Project>& unsaved);

  static std::vector<Orphan> orphans();
  /// Removes an orphan once this has a copy of its own.
  void supersede(const std::filesystem::path& orphan) { superseded_ = orphan; }

 private:
  std::filesystem::path file_;
  QLockFile lock_;
  std::optional<Project> kept_;
  std::filesystem::path superseded_;
  std::unique_ptr<Job> writing_;
};

/// Where the program keeps files of its own for this user.
std::filesystem::path own_folder(const char* name);

}  // namespace ql::ui
