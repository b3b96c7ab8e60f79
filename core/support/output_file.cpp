#include "core/support/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <QFile>
#include <QSaveFile>
#include <cerrno>
#include <system_error>

#include "core/support/error.h"
#include "core/support/input_file.h"

namespace ql {
namespace {

constexpr off_t kLeastEagerBytes = 256 << 10;

FileError unwritable(const std::filesystem::path& path, const std::string& cause) {
  return {path, "cannot be written: " + cause};
}

}  // namespace

OutputFile::OutputFile(std::filesystem::path path)
    : path_(std::move(path)), file_(std::make_unique<QSaveFile>(QFile::decodeName(path_.c_str()))) {
  std::error_code ignored;
  if (std::filesystem::is_other(path_, ignored)) throw unwritable(path_, "not a regular file");
  if (!file_->open(QIODevice::WriteOnly | QIODevice::Unbuffered)) {
    throw unwritable(path_, file_->errorString().toStdString());
  }
}

OutputFile::~OutputFile() = default;

void OutputFile::write_at(uint64_t offset, std::span<const std::byte> bytes) const {
  const auto start = static_cast<off_t>(offset);
  const auto length = static_cast<off_t>(bytes.size());
  while (!bytes.empty()) {
    const ssize_t count =
        ::pwrite(file_->handle(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw unwritable(path_, std::generic_category().message(errno));
    offset += count;
    bytes = bytes.subspan(count);
  }
  // The disk starts now, beside the work on the rest, so that commit() has little to wait for.
  // This is only a hint: commit() reports what goes wrong.
  if (length >= kLeastEagerBytes)
    ::sync_file_range(file_->handle(), start, length, SYNC_FILE_RANGE_WRITE);
}

void OutputFile::commit() {
  if (!file_->commit()) throw unwritable(path_, file_->errorString().toStdString());
}

void write_file(const std::filesystem::path& path, std::string_view contents) {
  OutputFile file(path);
  file.write_at(0, std::as_bytes(std::span(contents)));
  file.commit();
}

void refuse_to_overwrite(const std::filesystem::path& output,
                         std::span<const std::filesystem::path> inputs) {
  for (const auto& input : inputs) {
    std::error_code missing;
    if (std::filesystem::equivalent(output, split_part_name(input).first, missing)) {
      throw FileError(output, "is one of the inputs, and an input is never overwritten");
    }
  }
}

}  // namespace ql
