#pragma once

#include <map>
#include <mutex>

#include "core/model/buffer.h"

namespace ql {

/// Computed bytes, stretches of which other work may find first. Those are kept until they have
/// been read once. Any number of threads may share it.
class ByProduct {
 public:
  /// `computed` gives whatever was not offered.
  explicit ByProduct(Buffer computed) : computed_(std::move(computed)) {}

  uint64_t size() const { return computed_.size(); }

  /// The bytes from `offset` on. Offers after the first read are ignored: nobody may come for them.
  void offer(uint64_t offset, Bytes bytes);
  void read(uint64_t offset, std::span<std::byte> out);

 private:
  Buffer computed_;
  std::mutex mutex_;
  std::map<uint64_t, Bytes> offered_;
  bool was_read_ = false;
};

}  // namespace ql
