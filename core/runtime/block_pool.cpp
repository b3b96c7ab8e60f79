#include "core/runtime/block_pool.h"

#include <unistd.h>

#include <atomic>
#include <bit>
#include <map>
#include <new>
#include <vector>

#include "core/support/error.h"
#include "core/support/text.h"

namespace ql {
namespace {

constexpr std::align_val_t kCacheLine{64};
constexpr size_t kMostPooledBytes = size_t{96} << 20;
#ifndef __has_feature
#define __has_feature(feature) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
// The sanitizer must see each block's true size and lifetime.
constexpr size_t kSmallestPooledBlock = SIZE_MAX;
constexpr size_t kSmallestOwnBlock = 0;
#else
/// A smaller one shares an allocation with its reference count.
constexpr size_t kSmallestOwnBlock = 1024;
constexpr size_t kSmallestPooledBlock = size_t{16} << 10;
#endif

class BlockPool {
 public:
  BlockPool() { current = this; }
  ~BlockPool() {
    current = nullptr;
    clear();
  }
  BlockPool(const BlockPool&) = delete;
  BlockPool& operator=(const BlockPool&) = delete;

  /// The block freed last, which is the likeliest to be in the cache; null if there is none.
  void* take(size_t size) {
    std::vector<void*>& blocks = free_[size];
    if (blocks.empty()) return nullptr;
    void* block = blocks.back();
    blocks.pop_back();
    bytes_ -= size;
    return block;
  }

  bool keep(void* block, size_t size) {
    if (bytes_ + size > kMostPooledBytes) return false;
    free_[size].push_back(block);
    bytes_ += size;
    return true;
  }

  /// Null on a thread that has not allocated yet, or is ending.
  static thread_local BlockPool* current;

 private:
  void clear() {
    for (const auto& [size, blocks] : free_) {
      for (void* block : blocks) ::operator delete(block, kCacheLine);
    }
  }

  std::map<size_t, std::vector<void*>> free_;
  size_t bytes_ = 0;
};

thread_local BlockPool* BlockPool::current = nullptr;

/// Counts the large blocks in use. The system promises more memory than it has, and kills the
/// program that takes it at its word.
class Reservation {
 public:
  explicit Reservation(size_t bytes) : bytes_(bytes >= kSmallestCountedBlock ? bytes : 0) {
    static const size_t most = ::sysconf(_SC_PHYS_PAGES) / 4 * 3 * ::sysconf(_SC_PAGESIZE);
    if (bytes_ == 0 || (in_use += bytes_) <= most) return;
    in_use -= bytes_;
    fail("its tensors would take more than {} at once, three quarters of this computer's memory",
         format_bytes(most));
  }
  Reservation(Reservation&& other) noexcept : bytes_(std::exchange(other.bytes_, 0)) {}
  ~Reservation() {
    if (bytes_ > 0) in_use -= bytes_;
  }

 private:
  static constexpr size_t kSmallestCountedBlock = size_t{256} << 10;
  static inline std::atomic<size_t> in_use = 0;

  size_t bytes_;
};

/// Rounds up to one of four sizes an octave.
size_t size_class(size_t bytes) {
  const size_t step = std::bit_floor(bytes) / 4;
  return (bytes + step - 1) / step * step;
}

}  // namespace

std::shared_ptr<std::byte> allocate_block(size_t bytes) {
  if (bytes < kSmallestOwnBlock) {
    constexpr auto kAlignment = static_cast<size_t>(kCacheLine);
    auto whole = std::make_shared_for_overwrite<std::byte[]>(bytes + kAlignment - 1);
    std::byte* start = whole.get() + (-reinterpret_cast<uintptr_t>(whole.get()) % kAlignment);
    return {std::move(whole), start};
  }
  thread_local BlockPool pool_of_this_thread;
  const bool pooled = bytes >= kSmallestPooledBlock && bytes < kMostPooledBytes;
  const size_t size = pooled ? size_class(bytes) : bytes;
  Reservation reserved(size);
  void* block = pooled && BlockPool::current != nullptr ? BlockPool::current->take(size) : nullptr;
  if (block == nullptr) block = ::operator new(size, kCacheLine);
  return {static_cast<std::byte*>(block),
          [pooled, size, held = std::move(reserved)](std::byte* freed) {
            if (pooled && BlockPool::current != nullptr && BlockPool::current->keep(freed, size)) {
              return;
            }
            ::operator delete(freed, kCacheLine);
          }};
}

}  // namespace ql
