#pragma once

#include <cstdint>
#include <filesystem>

#include "core/model/model.h"
#include "core/support/progress.h"

namespace ql {

class OutputFile;

/// Reads and checks the structure of a .tflite file; the weights stay in the file.
/// Throws FileError with the cause if it is not a sound model. The path may also be that of a
/// .litertlm bundle with one model, or "BUNDLE#NAME".
Model read_tflite(const std::filesystem::path& path);
Model read_tflite(const std::shared_ptr<const InputFile>& file);

/// FlatBuffers cannot address more than this.
constexpr uint64_t kMostInlineBytes = (uint64_t{1} << 31) - 1;

/// Writes `model` atomically, streaming its buffers, and returns the file's size. Buffers are
/// inline unless the file would pass `inline_limit`; then they follow the structure.
/// Throws rather than lose any of the model's `unknown_content`.
uint64_t write_tflite(const Model& model, const std::filesystem::path& path, Progress& progress,
                      uint64_t inline_limit = kMostInlineBytes);

/// The same bytes, from `start` on in a file that the caller commits.
uint64_t write_tflite(const Model& model, const OutputFile& file, uint64_t start,
                      Progress& progress, uint64_t inline_limit = kMostInlineBytes);

/// The size of the file that write_tflite would write, without reading any buffer.
uint64_t tflite_size(const Model& model);

}  // namespace ql
