#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ql {

/// What a file without the .tflite identifier is, judged by its first bytes, as a clause for an
/// error: "is an ONNX model, not a LiteRT (.tflite) model".
std::string describe_foreign_file(std::string_view start);

/// The same for a Git LFS pointer, which may stand in for any file; nothing for all else.
std::optional<std::string> describe_lfs_pointer(std::string_view start);

}  // namespace ql
