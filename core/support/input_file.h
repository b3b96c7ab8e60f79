#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>

namespace ql {

/// A file kept open for reading pieces from any thread. A piece always comes from the contents
/// that were opened: if the file is rewritten in place, reading throws FileError instead.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);
  /// A stretch of `whole`, which reads as a file of its own with the same path.
  InputFile(const InputFile& whole, uint64_t start, uint64_t size);
  ~InputFile();
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  const std::filesystem::path& path() const { return path_; }
  uint64_t size() const { return size_; }

  void read(uint64_t offset, std::span<std::byte> out) const;
  std::string read_all() const;

  /// Shows the whole file to `look` without loading it. Keep the look short: a mapping counts as
  /// memory, and cannot survive the file being cut.
  void map(const std::function<void(std::span<const std::byte>)>& look) const;

  /// Whether the path now leads to other contents than those opened.
  bool replaced_on_disk() const;

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
  uint64_t start_ = 0;
  uint64_t size_ = 0;
  uint64_t size_on_disk_ = 0;
  int64_t modified_ns_ = 0;
};

/// "FILE#PART" as its two halves, if only FILE exists; any other path with an empty part.
std::pair<std::filesystem::path, std::string> split_part_name(const std::filesystem::path& path);

}  // namespace ql
