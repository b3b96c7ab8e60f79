#include "app/gui/recovery.h"

#include <QStandardPaths>
#include <QUuid>

#include "widgets/common/wording.h"

namespace ql::ui {

std::filesystem::path own_folder(const char* name) {
  auto folder =
      to_path(QStandardPaths::writableLocation(QStandardPaths::AppLocalDataLocation)) / name;
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  return folder;
}

Recovery::Recovery(QObject* owner)
    : file_(own_folder("recovery") /
            to_path(QUuid::createUuid().toString(QUuid::Id128) + ".qloupe")),
      lock_(to_qt(file_) + ".lock"),
      writing_(std::make_unique<Job>(owner)) {}

Recovery::~Recovery() {
  writing_.reset();
  std::error_code ignored;
  std::filesystem::remove(file_, ignored);
}

void Recovery::keep(const std::optional<Project>& unsaved) {
  if (std::exchange(kept_, unsaved) == unsaved) return;
  if (!lock_.isLocked()) lock_.tryLock(0);
  writing_->start(
      [unsaved, file = file_, superseded = superseded_](Progress&) {
        if (unsaved) write_project(*unsaved, file);
        std::error_code ignored;
        return std::filesystem::remove(unsaved ? superseded : file, ignored);
      },
      [](bool) {});
}

std::vector<Recovery::Orphan> Recovery::orphans() {
  std::vector<Orphan> found;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(own_folder("recovery"), ignored)) {
    if (!is_project_path(entry)) continue;
    QLockFile lock(to_qt(entry.path()) + ".lock");
    // Only its owner's death makes a lock stale, not its age.
    lock.setStaleLockTime(0);
    if (!lock.tryLock(0)) continue;
    try {
      found.push_back({entry, read_project(entry).model});
    } catch (const Error&) {
      // It may be of a newer version, which can still recover it.
    }
  }
  return found;
}

}  // namespace ql::ui
