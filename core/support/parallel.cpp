#include "core/support/parallel.h"

#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <optional>

#ifdef QUANTLOUPE_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
#endif

namespace ql {
namespace {

/// A point at which TBB passes work between threads. The thread sanitizer cannot see into TBB, so
/// it is told that what comes before give() happens before what follows take().
struct HandOver {
#ifdef QUANTLOUPE_THREAD_SANITIZER
  void give() { __tsan_release(this); }
  void take() { __tsan_acquire(this); }
#else
  void give() {}
  void take() {}
#endif
};

/// Takes one hand-over at once, and gives another when it ends, also by an exception.
struct LoopPiece {
  LoopPiece(HandOver& started, HandOver& finished) : finished(finished) { started.take(); }
  ~LoopPiece() { finished.give(); }
  HandOver& finished;
};

/// The other side of that.
struct AllPieces {
  AllPieces() { started.give(); }
  ~AllPieces() { finished.take(); }
  HandOver started;
  HandOver finished;
};

}  // namespace

void parallel_for(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& work) {
  if (count <= 0) return;
  grain = std::max<int64_t>(grain, 1);
  if (count <= grain) return work(0, count);
  AllPieces all;
  tbb::this_task_arena::isolate([&] {
    tbb::parallel_for(int64_t{0}, (count + grain - 1) / grain, [&](int64_t piece) {
      const LoopPiece own(all.started, all.finished);
      work(piece * grain, std::min(count, (piece + 1) * grain));
    });
  });
}

void set_thread_limit(int threads) {
  static std::optional<tbb::global_control> limit;
  limit.reset();
  if (threads > 0) limit.emplace(tbb::global_control::max_allowed_parallelism, threads);
}

int thread_count() {
  const size_t allowed =
      tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
  return std::min(static_cast<int>(allowed), tbb::this_task_arena::max_concurrency());
}

}  // namespace ql
