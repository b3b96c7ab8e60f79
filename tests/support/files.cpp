#include "tests/support/files.h"

#include <algorithm>
#include <cstdlib>

namespace ql::test {

ScratchFolder::ScratchFolder() {
  std::string name = std::filesystem::temp_directory_path() / "quantloupe-test-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) fail("cannot create {}", name);
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path project_path(const std::string& relative) {
  return (std::filesystem::path(QUANTLOUPE_SOURCE_DIR) / relative).lexically_normal();
}

std::vector<std::filesystem::path> corpus_models() {
  const char* chosen = std::getenv("QUANTLOUPE_CORPUS");
  const std::filesystem::path corpus = chosen ? chosen : project_path("../shared/corpus");
  std::vector<std::filesystem::path> models;
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(corpus / "models", missing)) {
    models.push_back(entry.path());
  }
  std::ranges::sort(models);
  return models;
}

}  // namespace ql::test
