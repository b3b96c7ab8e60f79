#include "core/algorithms/by_product.h"

#include <algorithm>
#include <cstring>

namespace ql {

void ByProduct::offer(uint64_t offset, Bytes bytes) {
  const std::lock_guard lock(mutex_);
  if (!was_read_) offered_[offset] = std::move(bytes);
}

void ByProduct::read(uint64_t offset, std::span<std::byte> out) {
  const uint64_t end = offset + out.size();
  std::map<uint64_t, Bytes> taken;
  {
    const std::lock_guard lock(mutex_);
    was_read_ = true;
    for (auto each = offered_.lower_bound(offset); each != offered_.end() && each->first < end;)
      taken.insert(taken.end(), offered_.extract(each++));
  }
  uint64_t done = offset;
  for (const auto& [start, bytes] : taken) {
    if (start > done) computed_.read(done, out.subspan(done - offset, start - done));
    const uint64_t stop = std::min(end, start + bytes.size());
    std::memcpy(out.data() + (start - offset), bytes.data(), stop - start);
    done = std::max(done, stop);
  }
  computed_.read(done, out.subspan(done - offset));
}

}  // namespace ql
