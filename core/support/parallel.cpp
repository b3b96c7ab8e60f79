#include "core/support/parallel.h"

#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <optional>

namespace ql {

void parallel_for(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& work) {
  if (count <= 0) return;
  grain = std::max<int64_t>(grain, 1);
  if (count <= grain) return work(0, count);
  tbb::this_task_arena::isolate([&] {
    tbb::parallel_for(int64_t{0}, (count + grain - 1) / grain, [&](int64_t piece) {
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
