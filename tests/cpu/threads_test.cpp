#include "base/threads.hpp"

#include <gtest/gtest.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <ctime>
#include <stdexcept>
#include <thread>

namespace ingot {
namespace {

int64_t sum_below(ThreadPool& pool, int64_t count) {
  std::atomic<int64_t> sum = 0;
  pool.for_each(count, [&](int64_t item, int) { sum += item; });
  return sum;
}

/// Returns only if two threads are at work at once.
void meet(ThreadPool& pool) {
  std::atomic<int> arrived = 0;
  pool.for_each(2, [&](int64_t, int) {
    for (++arrived; arrived < 2;) std::this_thread::yield();
  });
}

TEST(ThreadPool, DoesEachItemOnceAndNeverSharesAThreadNumber) {
  ThreadPool pool(4);
  std::vector<std::atomic<int>> visits(5000);
  std::vector<std::atomic<bool>> busy(pool.size());
  pool.for_each(std::ssize(visits), [&](int64_t item, int thread) {
    EXPECT_FALSE(busy.at(thread).exchange(true));
    ++visits[item];
    busy[thread] = false;
  });
  for (const std::atomic<int>& count : visits) ASSERT_EQ(count, 1);
}

TEST(ThreadPool, RethrowsAndGoesOnWorking) {
  ThreadPool pool(3);
  EXPECT_THROW(pool.for_each(100, [](int64_t, int) { throw std::range_error("no"); }), std::range_error);
  EXPECT_EQ(sum_below(pool, 100), 4950);
}

TEST(ThreadPool, TakesNestedAndConcurrentCalls) {
  ThreadPool pool(3);
  const auto nest = [&] {
    for (int round = 0; round < 50; ++round)
      pool.for_each(4, [&](int64_t, int) { EXPECT_EQ(sum_below(pool, 10), 45); });
  };
  const std::jthread other(nest);
  nest();
}

TEST(ThreadPool, SleepsWhenIdle) {
  ThreadPool pool(3);
  meet(pool);
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 50);
}

TEST(ThreadPool, HasThreadsAgainAfterAFork) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer allows no new threads after a fork";
#endif
  auto pool = std::make_unique<ThreadPool>(2);
  meet(*pool);
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    meet(*pool);
    pool.reset();
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(UsableCores, FollowsTheAffinityMask) {
  const std::jthread pinned([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(usable_cores(), 1);
  });
}

}  // namespace
}  // namespace ingot
