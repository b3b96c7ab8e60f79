#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

class QSaveFile;

namespace ql {

/// A file that appears whole at commit(), or not at all: until then an older file stays as it is.
class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path);
  ~OutputFile();

  /// May be called from several threads for different ranges. Gaps read as zeros.
  void write_at(uint64_t offset, std::span<const std::byte> bytes) const;
  void commit();

 private:
  std::filesystem::path path_;
  std::unique_ptr<QSaveFile> file_;
};

void write_file(const std::filesystem::path& path, std::string_view contents);

/// Throws if writing `output` would replace one of `inputs`, by whatever name.
void refuse_to_overwrite(const std::filesystem::path& output,
                         std::span<const std::filesystem::path> inputs);

}  // namespace ql
