#include "core/format/foreign_files.h"

#include <fmt/format.h>

#include <array>

namespace ql {

std::optional<std::string> describe_lfs_pointer(std::string_view start) {
  if (!start.starts_with("version https://git-lfs")) return std::nullopt;
  return "is a Git LFS pointer, not the file itself; fetch that with `git lfs pull`";
}

std::string describe_foreign_file(std::string_view start) {
  if (start.empty()) return "is empty";
  if (const auto pointer = describe_lfs_pointer(start)) return *pointer;
  constexpr std::array<std::pair<std::string_view, std::string_view>, 8> kMagic = {{
      {"GGUF", "a GGUF model"},
      {"LITERTLM", "a .litertlm bundle"},
      {"PK\x03\x04", "a zip archive (such as .task, .keras, .pt or .npz)"},
      {"\x89HDF", "an HDF5 (Keras) file"},
      {"\x93NUMPY", "a NumPy array"},
      {"\x1f\x8b", "a gzip archive"},
      {"<!DOCTYPE", "a web page"},
      {"<!doctype", "a web page"},
  }};
  std::string_view kind;
  for (const auto& [magic, name] : kMagic) {
    if (start.starts_with(magic)) kind = name;
  }
  // ONNX has no magic, but starts with its small IR version and then another header field.
  if (start.size() > 2 && start[0] == '\x08' && start[1] > 0 && start[1] < 32 &&
      std::string_view("\x12\x1a\x22\x28\x32\x3a").find(start[2]) != std::string_view::npos) {
    kind = "an ONNX model";
  }
  if (kind.empty()) return "is not a LiteRT (.tflite) model";
  return fmt::format("is {}, not a LiteRT (.tflite) model", kind);
}

}  // namespace ql
