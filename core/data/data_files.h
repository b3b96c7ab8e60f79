#pragma once

#include <filesystem>
#include <optional>
#include <vector>

// Which files a path stands for.

namespace ql {

enum class DataKind : uint8_t { kPhotos, kSound, kArrays, kTable, kRaw };

/// By its extension, in any letter case.
std::optional<DataKind> kind_by_name(const std::filesystem::path& file);

/// Throws FileError unless it is a regular file that holds more than a Git LFS pointer. Libraries
/// would wait on a pipe, and call a pointer damaged.
void check_data_file(const std::filesystem::path& file);

struct DataFiles {
  DataKind kind = DataKind::kArrays;
  std::vector<std::filesystem::path> files;
  /// The folder's other files, hidden ones too.
  int64_t skipped = 0;
};

/// A file stands for itself, as arrays if its name says nothing else. A folder stands for the
/// arrays directly in it; without any, for the files of one kind in it and in its subfolders.
/// Throws FileError if it cannot be read.
DataFiles data_files_at(const std::filesystem::path& path);

}  // namespace ql
