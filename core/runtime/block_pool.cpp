#include "core/runtime/block_pool.h"

#include <bit>
#include <map>
#include <new>
#include <vector>

namespace ql {
namespace {

constexpr std::align_val_t kCacheLine{64};
constexpr size_t kMostPooledBytes = size_t{96} << 20;
#ifdef __SANITIZE_ADDRESS__
// The sanitizer must see each block's true size and lifetime.
constexpr size_t kSmallestPooledBlock = SIZE_MAX;
#else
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

/// Rounds up to one of four sizes an octave.
size_t size_class(size_t bytes) {
  const size_t step = std::bit_floor(bytes) / 4;
  return (bytes + step - 1) / step * step;
}

}  // namespace

std::shared_ptr<std::byte> allocate_block(size_t bytes) {
  thread_local BlockPool pool_of_this_thread;
  const bool pooled = bytes >= kSmallestPooledBlock && bytes < kMostPooledBytes;
  const size_t size = pooled ? size_class(bytes) : bytes;
  void* block = pooled && BlockPool::current != nullptr ? BlockPool::current->take(size) : nullptr;
  if (block == nullptr) block = ::operator new(size, kCacheLine);
  return {static_cast<std::byte*>(block), [pooled, size](std::byte* freed) {
            if (pooled && BlockPool::current != nullptr && BlockPool::current->keep(freed, size)) {
              return;
            }
            ::operator delete(freed, kCacheLine);
          }};
}

}  // namespace ql
