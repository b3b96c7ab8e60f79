#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <string>
#include <vector>

#include "core/support/error.h"

namespace ql::test {

/// A new empty folder that is removed with this object.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

/// A path in the project's own folder.
std::filesystem::path project_path(const std::string& relative);

/// The real models in $QUANTLOUPE_CORPUS/models, by default in shared/corpus beside the project.
/// Empty when there is no corpus.
std::vector<std::filesystem::path> corpus_models();

/// Matches a function that throws an Error whose text contains `part`.
inline auto Refuses(const std::string& part) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(part));
}

}  // namespace ql::test
