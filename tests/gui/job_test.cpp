#include "widgets/common/job.h"

#include <future>

#include "tests/gui/user.h"

namespace ql::test {
namespace {

using Jobs = User;

/// Work that ends only by being cancelled.
int endless(Progress& progress) {
  while (true) progress.check();
}

TEST_F(Jobs, TheNewestRequestWins) {
  ui::Job job;
  std::vector<int> delivered;
  const auto deliver = [&](int value) { delivered.push_back(value); };
  std::promise<void> finished;
  job.start([&](Progress&) { return finished.set_value(), 1; }, deliver);
  finished.get_future().wait();
  job.start(endless, deliver);
  job.start([](Progress&) { return 3; }, deliver);
  wait_until([&] { return !job.running(); }, "the job");
  EXPECT_THAT(delivered, testing::ElementsAre(3));
}

TEST_F(Jobs, CancellingIsNoFailure) {
  ui::Job job;
  QStringList causes;
  QObject::connect(&job, &ui::Job::failed, [&](const QString& cause) { causes << cause; });
  job.start(endless, [](int) { FAIL(); });
  job.cancel();
  job.start([](Progress&) -> int { fail("no luck"); }, [](int) { FAIL(); });
  wait_until([&] { return !job.running(); }, "the job");
  EXPECT_EQ(causes.join('|'), "no luck");
}

TEST_F(Jobs, TheStatusBarShowsAndCancelsOne) {
  ui::Job& job = *window->document().jobs().front();
  job.start([](Progress& progress) { return progress.begin("Thinking", 1), endless(progress); },
            [](int) { FAIL(); });
  const QWidget* activity = window->findChild<QWidget*>("activity");
  wait_until([&] { return activity->isVisible() && text_of("activity") == "Thinking"; },
             "the progress");
  click("Cancel");
  EXPECT_FALSE(job.running());
  EXPECT_EQ(refusal(), "");
}

}  // namespace
}  // namespace ql::test
