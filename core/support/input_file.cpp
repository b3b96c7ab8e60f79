#include "core/support/input_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <system_error>

#include "core/support/error.h"

namespace ql {
namespace {

int64_t modification_time(const struct stat& status) {
  return status.st_mtim.tv_sec * 1'000'000'000LL + status.st_mtim.tv_nsec;
}

FileError unreadable(const std::filesystem::path& path) {
  return {path, "cannot be read: " + std::generic_category().message(errno)};
}

}  // namespace

InputFile::InputFile(std::filesystem::path path) : path_(std::move(path)) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  descriptor_ = ::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor_ < 0) throw unreadable(path_);
  struct stat status {};
  if (::fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    ::close(descriptor_);
    throw FileError(path_,
                    S_ISDIR(status.st_mode) ? "is a folder, not a file" : "is not a regular file");
  }
  size_ = status.st_size;
  modified_ns_ = modification_time(status);
}

InputFile::~InputFile() { ::close(descriptor_); }

void InputFile::read(uint64_t offset, std::span<std::byte> out) const {
  if (offset > size_ || out.size() > size_ - offset) throw FileError(path_, "is cut short");
  while (!out.empty()) {
    const ssize_t count = ::pread(descriptor_, out.data(), out.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw unreadable(path_);
    if (count == 0) break;
    offset += count;
    out = out.subspan(count);
  }
  struct stat status {};
  if (::fstat(descriptor_, &status) != 0) throw unreadable(path_);
  if (!out.empty() || static_cast<uint64_t>(status.st_size) != size_ ||
      modification_time(status) != modified_ns_) {
    throw FileError(path_, "was changed by another program since it was opened; open it again");
  }
}

std::string InputFile::read_all() const {
  std::string contents(size_, '\0');
  read(0, std::as_writable_bytes(std::span(contents)));
  return contents;
}

void InputFile::map(const std::function<void(std::span<const std::byte>)>& look) const {
  if (size_ == 0) return look({});
  void* address = ::mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor_, 0);
  if (address == MAP_FAILED) throw unreadable(path_);
  const auto unmap = [this](void* mapped) { ::munmap(mapped, size_); };
  const std::unique_ptr<void, decltype(unmap)> mapping(address, unmap);
  ::madvise(address, size_, MADV_RANDOM);
  look({static_cast<const std::byte*>(address), size_});
}

bool InputFile::replaced_on_disk() const {
  struct stat status {};
  return ::stat(path_.c_str(), &status) != 0 || static_cast<uint64_t>(status.st_size) != size_ ||
         modification_time(status) != modified_ns_;
}

}  // namespace ql
