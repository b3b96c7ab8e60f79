#pragma once

#include <string>
#include <string_view>

namespace ql {

/// What a file without the .tflite identifier is, judged by its first bytes, as a clause for an
/// error: "is an ONNX model, not a LiteRT (.tflite) model".
std::string describe_foreign_file(std::string_view start);

}  // namespace ql
