#pragma once

#include <fmt/format.h>

#include <filesystem>
#include <stdexcept>
#include <string>
#include <utility>

namespace ql {

/// A refusal that the user can act on. Its text is one sentence without a final full stop.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An Error whose text already starts with the file it is about.
class FileError : public Error {
 public:
  FileError(const std::filesystem::path& path, const std::string& cause)
      : Error(path.string() + ": " + cause) {}
};

[[noreturn]] void throw_error(fmt::string_view format, fmt::format_args args);

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw_error(format, fmt::make_format_args(args...));
}

/// Runs `work`, and puts `path` in front of any Error that does not name a file yet.
template <class Work>
decltype(auto) about_file(const std::filesystem::path& path, Work&& work) {
  try {
    return std::forward<Work>(work)();
  } catch (const FileError&) {
    throw;
  } catch (const Error& error) {
    if (path.empty()) throw;
    throw FileError(path, error.what());
  }
}

}  // namespace ql
