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
  size_ = size_on_disk_ = status.st_size;
  modified_ns_ = modification_time(status);
}

InputFile::InputFile(const InputFile& whole, uint64_t start, uint64_t size)
    : path_(whole.path_),
      start_(whole.start_ + start),
      size_(size),
      size_on_disk_(whole.size_on_disk_),
      modified_ns_(whole.modified_ns_) {
  if (start > whole.size_ || size > whole.size_ - start) throw FileError(path_, "is cut short");
  descriptor_ = ::fcntl(whole.descriptor_, F_DUPFD_CLOEXEC, 0);
  if (descriptor_ < 0) throw unreadable(path_);
}

InputFile::~InputFile() { ::close(descriptor_); }

void InputFile::read(uint64_t offset, std::span<std::byte> out) const {
  if (offset > size_ || out.size() > size_ - offset) throw FileError(path_, "is cut short");
  while (!out.empty()) {
    const ssize_t count =
        ::pread(descriptor_, out.data(), out.size(), static_cast<off_t>(start_ + offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw unreadable(path_);
    if (count == 0) break;
    offset += count;
    out = out.subspan(count);
  }
  struct stat status {};
  if (::fstat(descriptor_, &status) != 0) throw unreadable(path_);
  if (!out.empty() || static_cast<uint64_t>(status.st_size) != size_on_disk_ ||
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
  const uint64_t lead = start_ % ::sysconf(_SC_PAGESIZE);
  const uint64_t length = lead + size_;
  void* address = ::mmap(nullptr, length, PROT_READ, MAP_PRIVATE, descriptor_,
                         static_cast<off_t>(start_ - lead));
  if (address == MAP_FAILED) throw unreadable(path_);
  const auto unmap = [length](void* mapped) { ::munmap(mapped, length); };
  const std::unique_ptr<void, decltype(unmap)> mapping(address, unmap);
  ::madvise(address, length, MADV_RANDOM);
  look({static_cast<const std::byte*>(address) + lead, size_});
}

bool InputFile::replaced_on_disk() const {
  struct stat status {};
  return ::stat(path_.c_str(), &status) != 0 ||
         static_cast<uint64_t>(status.st_size) != size_on_disk_ ||
         modification_time(status) != modified_ns_;
}

std::pair<std::filesystem::path, std::string> split_part_name(const std::filesystem::path& path) {
  const std::string& text = path.native();
  const size_t mark = text.rfind('#');
  std::error_code ignored;
  if (mark == std::string::npos || std::filesystem::exists(path, ignored) ||
      !std::filesystem::is_regular_file(text.substr(0, mark), ignored)) {
    return {path, ""};
  }
  return {text.substr(0, mark), text.substr(mark + 1)};
}

}  // namespace ql
