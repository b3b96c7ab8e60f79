// Work on a graph makes millions of small allocations, and is a third quicker on mimalloc. Linking
// that library replaces malloc and delete. Its own operator new aborts when memory runs out, so
// these take its place and throw.

#include "core/support/allocator.h"

#ifdef QUANTLOUPE_MIMALLOC

#include <mimalloc.h>

#include <cstdint>
#include <new>

namespace {

void* or_throw(void* block) {
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

}  // namespace

// NOLINTBEGIN(misc-new-delete-overloads)
void* operator new(size_t size) { return or_throw(mi_malloc(size)); }
void* operator new[](size_t size) { return operator new(size); }
void* operator new(size_t size, std::align_val_t alignment) {
  // Most blocks are aligned anyway, and mimalloc 2.0 takes a larger one whenever it is asked.
  void* block = operator new(size);
  if (reinterpret_cast<uintptr_t>(block) % static_cast<size_t>(alignment) == 0) return block;
  mi_free(block);
  return or_throw(mi_malloc_aligned(size, static_cast<size_t>(alignment)));
}
void* operator new[](size_t size, std::align_val_t alignment) {
  return operator new(size, alignment);
}
// NOLINTEND(misc-new-delete-overloads)

void ql::release_free_memory() { mi_collect(true); }

#else

void ql::release_free_memory() {}

#endif
