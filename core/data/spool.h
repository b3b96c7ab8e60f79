#pragma once

#include <cstdio>
#include <memory>
#include <span>

#include "core/model/buffer.h"

namespace ql {

/// Bytes that may be too many for memory, collected in a nameless temporary file.
class Spool {
 public:
  Spool();

  uint64_t size() const { return size_; }
  /// Returns the range that they take. Not for several threads at once.
  Buffer append(std::span<const std::byte> bytes);
  /// It keeps the file alive, and may be read from any thread.
  Buffer range(uint64_t first, uint64_t size) const;

 private:
  std::shared_ptr<std::FILE> file_;
  uint64_t size_ = 0;
};

}  // namespace ql
