// Proof that the thread sanitizer, told of TBB's hand-overs, still sees a real race. `./dev test
// --sanitize` runs these and requires a report from each.

#include <thread>

#include "core/support/parallel.h"
#include "tests/gui/user.h"

namespace ql::test {
namespace {

using PlantedRace = User;

TEST_F(PlantedRace, DISABLED_BetweenPiecesOfALoop) {
  ASSERT_GT(thread_count(), 1);
  std::atomic<int> started = 0;
  int64_t shared = -1;
  parallel_for(2, 1, [&](int64_t piece, int64_t) {
    // Relaxed, so that meeting orders nothing.
    started.fetch_add(1, std::memory_order_relaxed);
    while (started.load(std::memory_order_relaxed) < 2) std::this_thread::yield();
    shared = piece;
  });
  EXPECT_GE(shared, 0);
}

TEST_F(PlantedRace, DISABLED_BetweenAJobAndTheWindow) {
  ui::Job job;
  // The sanitizer remembers few accesses to each word, so the flag must not share this one.
  int64_t shared = 0;
  std::atomic<bool> written = false;
  job.start(
      [&](Progress& progress) {
        shared = 1;
        written.store(true, std::memory_order_relaxed);
        while (!progress.cancelled()) std::this_thread::yield();
        return 0;
      },
      [](int) {});
  while (!written.load(std::memory_order_relaxed)) std::this_thread::yield();
  const int64_t seen = shared;
  EXPECT_EQ(seen, 1);
}

}  // namespace
}  // namespace ql::test
