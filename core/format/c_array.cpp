#include "core/format/c_array.h"

#include <fmt/format.h>

#include <vector>

#include "core/support/input_file.h"
#include "core/support/output_file.h"

namespace ql {
namespace {

constexpr uint64_t kBytesALine = 16;
constexpr uint64_t kBytesAPiece = kBytesALine << 12;

constexpr auto kArrayHead = R"(/* A LiteRT model, written by Quantloupe. */

#include <stddef.h>
#ifndef __cplusplus
#include <stdalign.h>
#endif

/* Declare these two where the model is used. */
extern const unsigned char {0}[];
extern const size_t {0}_size;

const size_t {0}_size = {1};
alignas(16) const unsigned char {0}[] = {{
)";

}  // namespace

std::string c_array_name(const std::filesystem::path& source) {
  std::string name = "g_";
  for (const char c : source.stem().string() + "_data") {
    const bool plain = (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
    if (plain || name.back() != '_') name += plain ? c : '_';
  }
  return name;
}

void write_c_array(const InputFile& data, const std::string& name, const OutputFile& source) {
  uint64_t written = 0;
  const auto append = [&](const std::string& text) {
    source.write_at(written, std::as_bytes(std::span(text)));
    written += text.size();
  };
  append(fmt::format(kArrayHead, name, data.size()));
  for (uint64_t start = 0; start < data.size(); start += kBytesAPiece) {
    std::vector<uint8_t> piece(std::min(kBytesAPiece, data.size() - start));
    data.read(start, std::as_writable_bytes(std::span(piece)));
    std::string text;
    for (size_t at = 0; at < piece.size(); at += kBytesALine) {
      const auto line = std::span(piece).subspan(at, std::min(kBytesALine, piece.size() - at));
      text += fmt::format("  {:#04x},\n", fmt::join(line, ", "));
    }
    append(text);
  }
  append("};\n");
}

}  // namespace ql
