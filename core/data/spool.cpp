#include "core/data/spool.h"

#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "core/support/error.h"

namespace ql {

Spool::Spool() {
  // A folder of large compressed files needs one for each, and the usual soft limit is 1,024.
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < files.rlim_max) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
  std::string path = std::filesystem::temp_directory_path() / "quantloupe-XXXXXX";
  const int descriptor = ::mkstemp(path.data());
  if (descriptor < 0)
    throw FileError(path, fmt::format("cannot be made: {}", std::strerror(errno)));
  ::unlink(path.c_str());
  file_.reset(::fdopen(descriptor, "w+b"), std::fclose);
}

Buffer Spool::append(std::span<const std::byte> bytes) {
  const uint64_t first = size_;
  while (!bytes.empty()) {
    const ssize_t done =
        ::pwrite(::fileno(file_.get()), bytes.data(), bytes.size(), static_cast<off_t>(size_));
    if (done <= 0) fail("a temporary file cannot be written: {}", std::strerror(errno));
    bytes = bytes.subspan(done);
    size_ += done;
  }
  return range(first, size_ - first);
}

Buffer Spool::range(uint64_t first, uint64_t size) const {
  return {size, [file = file_, first](uint64_t offset, std::span<std::byte> out) {
            while (!out.empty()) {
              const ssize_t done = ::pread(::fileno(file.get()), out.data(), out.size(),
                                           static_cast<off_t>(first + offset));
              if (done <= 0) fail("a temporary file cannot be read: {}", std::strerror(errno));
              out = out.subspan(done);
              offset += done;
            }
          }};
}

}  // namespace ql
