#include "core/model/buffer.h"

#include <cstring>

#include "core/support/error.h"
#include "core/support/input_file.h"

namespace ql {

Buffer::Buffer(uint64_t size, Reader reader)
    : size_(size), reader_(std::make_shared<const Reader>(std::move(reader))) {}

Buffer::Buffer(Bytes bytes) : size_(bytes.size()) {
  reader_ = std::make_shared<const Reader>(
      [bytes = std::move(bytes)](uint64_t offset, std::span<std::byte> out) {
        std::memcpy(out.data(), bytes.data() + offset, out.size());
      });
}

Buffer::Buffer(std::shared_ptr<const InputFile> file, uint64_t offset, uint64_t size)
    : Buffer(size, [file = std::move(file), offset](uint64_t start, std::span<std::byte> out) {
        file->read(offset + start, out);
      }) {}

void Buffer::read(uint64_t offset, std::span<std::byte> out) const {
  if (out.empty()) return;
  if (offset > size_ || out.size() > size_ - offset) {
    fail("a buffer of {} bytes is too short for its tensor", size_);
  }
  (*reader_)(offset, out);
}

}  // namespace ql
