#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Each kind of file, read and then used as the programs would use it.

namespace ql::fuzz {

/// One use of a file. An Error is an orderly refusal, and is noted; all else that is thrown is a
/// fault, and comes out.
class Trial;

struct Reader {
  std::string_view name;
  /// What its files are called, since some kinds are known by their extension.
  std::string_view file_name;
  void (*use)(Trial& trial);
};

/// Null if there is none of that name.
const Reader* find_reader(std::string_view name);

/// Saves `contents` in the folder `scratch`, uses the file, and returns the refusals.
std::vector<std::string> try_file(const Reader& reader, std::string_view contents,
                                  const std::filesystem::path& scratch);

}  // namespace ql::fuzz
