#pragma once

#include <filesystem>
#include <string>

namespace ql {

class InputFile;
class OutputFile;

/// The array's name in a source file of this name: "g_wake_word_data" for "wake-word.cc". Any file
/// name gives an identifier that neither C nor C++ reserves.
std::string c_array_name(const std::filesystem::path& source);

/// Writes `data` as a source file that is both C11 and C++11, which defines the array `name`,
/// aligned as a model's buffers need, and `name`_size. The caller commits it.
void write_c_array(const InputFile& data, const std::string& name, const OutputFile& source);

}  // namespace ql
