#include "core/format/attachments.h"

#include <cstring>
#include <limits>

#include "core/support/error.h"

namespace ql {
namespace {

// Signatures, sizes and field positions from PKWARE's APPNOTE, sections 4.3.12 and 4.3.16.
constexpr uint32_t kEndSignature = 0x06054b50;
constexpr uint64_t kEndBytes = 22;
constexpr uint64_t kEndDirectorySize = 12;
constexpr uint64_t kEndDirectoryOffset = 16;
constexpr uint64_t kEndCommentLength = 20;
constexpr uint32_t kEntrySignature = 0x02014b50;
constexpr uint64_t kEntryBytes = 46;
constexpr uint64_t kEntrySize = 24;
constexpr uint64_t kEntryTextLengths = 28;
constexpr uint64_t kEntryHeaderOffset = 42;

[[noreturn]] void fail_damaged() {
  fail("the zip of attached files at its end is damaged or in the Zip64 form");
}

template <class T>
T number_at(std::span<const std::byte> contents, uint64_t position) {
  if (position + sizeof(T) > contents.size()) fail_damaged();
  T value;
  std::memcpy(&value, contents.data() + position, sizeof(T));
  return value;
}

std::optional<uint64_t> find_end_record(std::span<const std::byte> contents, uint64_t model_end) {
  for (uint64_t comment = 0; comment <= 0xffff; ++comment) {
    if (model_end + kEndBytes + comment > contents.size()) break;
    const uint64_t position = contents.size() - kEndBytes - comment;
    if (number_at<uint32_t>(contents, position) == kEndSignature &&
        number_at<uint16_t>(contents, position + kEndCommentLength) <= comment) {
      return position;
    }
  }
  return std::nullopt;
}

}  // namespace

Attachments find_attachments(const std::shared_ptr<const InputFile>& file,
                             std::span<const std::byte> contents, uint64_t model_end) {
  const std::optional<uint64_t> end = find_end_record(contents, model_end);
  if (!end) return {};
  const uint64_t directory_size = number_at<uint32_t>(contents, *end + kEndDirectorySize);
  const uint64_t stated_directory = number_at<uint32_t>(contents, *end + kEndDirectoryOffset);
  if (directory_size + stated_directory > *end) fail_damaged();
  const uint64_t directory = *end - directory_size;
  // Not zero in a zip that was simply concatenated to the model.
  const uint64_t base = directory - stated_directory;

  Attachments found;
  found.pointers.push_back({*end + kEndDirectoryOffset, directory});
  uint64_t start = directory;
  for (uint64_t entry = directory; entry < *end;) {
    if (number_at<uint32_t>(contents, entry) != kEntrySignature) fail_damaged();
    const auto lengths = number_at<std::array<uint16_t, 3>>(contents, entry + kEntryTextLengths);
    const uint64_t header = base + number_at<uint32_t>(contents, entry + kEntryHeaderOffset);
    const uint64_t next = entry + kEntryBytes + lengths[0] + lengths[1] + lengths[2];
    if (next > *end || header < model_end || header >= directory) fail_damaged();
    const auto* name = reinterpret_cast<const char*>(contents.data() + entry + kEntryBytes);
    found.files.push_back({{name, lengths[0]}, number_at<uint32_t>(contents, entry + kEntrySize)});
    found.pointers.push_back({entry + kEntryHeaderOffset, header});
    start = std::min(start, header);
    entry = next;
  }
  for (Attachments::Pointer& pointer : found.pointers) {
    pointer = {pointer.position - start, pointer.target - start};
  }
  found.archive = Buffer(file, start, contents.size() - start);
  return found;
}

Bytes attachments_at(const Attachments& attachments, uint64_t position) {
  Bytes archive = attachments.archive.read_all();
  if (!archive.empty() && position + archive.size() >= std::numeric_limits<uint32_t>::max()) {
    fail("attached files cannot follow a model of more than 4 GiB");
  }
  for (const Attachments::Pointer& pointer : attachments.pointers) {
    const auto offset = static_cast<uint32_t>(position + pointer.target);
    std::memcpy(archive.data() + pointer.position, &offset, sizeof(offset));
  }
  return archive;
}

}  // namespace ql
