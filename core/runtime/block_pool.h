#pragma once

#include <cstddef>
#include <memory>

namespace ql {

/// Uninitialised memory on a cache line's boundary. A thread keeps a bounded number of the large
/// blocks that it frees and hands them out again: malloc would return them to the system after
/// every sample, and faulting them back in takes longer than the arithmetic on them.
std::shared_ptr<std::byte> allocate_block(size_t bytes);

}  // namespace ql
