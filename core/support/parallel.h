#pragma once

#include <cstdint>
#include <functional>

namespace ql {

/// Calls `work(begin, end)` over [0, count) in pieces of exactly `grain` (the last may be shorter),
/// on all allowed threads. The pieces do not depend on the thread count, so results need not.
/// An exception from one piece stops the rest and is rethrown. Calls may nest; a thread that waits
/// for an inner call takes no other outer piece, so per-thread scratch stays safe.
void parallel_for(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& work);

/// Limits the threads of the whole process; 0 lifts the limit.
void set_thread_limit(int threads);
int thread_count();

}  // namespace ql
