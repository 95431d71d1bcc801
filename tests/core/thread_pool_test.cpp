#include "core/thread_pool.h"

#include <sys/wait.h>

#include <algorithm>
#include <latch>

#include "support/errors.h"

namespace ingot {
namespace {

TEST(ThreadPool, RunsEachTaskOnceForEachOfSeveralCallers) {
  ThreadPool pool(3);
  std::vector<std::jthread> callers;
  while (callers.size() < 4)
    callers.emplace_back([&] {
      for (int job = 0; job < 500; ++job) {
        std::vector<int> runs(job % 37);
        pool.for_each(std::ssize(runs), [&](int64_t task) { ++runs[task]; });
        ASSERT_THAT(runs, testing::Each(1));
      }
    });
}

TEST(ThreadPool, WakesEverySleepingWorker) {
  ThreadPool pool(4);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  std::latch all_have_a_task(pool.size());
  std::vector<int> threads(pool.size());
  pool.share(pool.size(), [&](ThreadPool::Tasks& tasks) {
    while (const auto task = tasks.next()) {
      threads[*task] = tasks.thread();
      all_have_a_task.arrive_and_wait();
    }
  });
  EXPECT_THAT(threads, testing::ElementsAre(0, 1, 2, 3));
}

TEST(Forking, LeavesAPoolThatWorksAndCanBeDestroyed) {
  std::optional<ThreadPool> inherited(3);
  // Once every worker has run, none is still starting up with a lock held.
  std::latch all_there(3);
  inherited->for_each(3, [&](int64_t) { all_there.arrive_and_wait(); });
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    std::atomic<int> done = 0;
    inherited->for_each(5, [&](int64_t) { ++done; });
    ThreadPool own(3);
    inherited.reset();
    own.for_each(5, [&](int64_t) { ++done; });
    _exit(done);
  }
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_TRUE(WIFEXITED(status) && WEXITSTATUS(status) == 10) << status;
}

TEST(ThreadPool, RefusesAnAbsurdSize) {
  EXPECT_ERROR(ThreadPool(-1), "-1 threads");
  EXPECT_ERROR(ThreadPool(100000), "100000 threads");
}

}  // namespace
}  // namespace ingot
