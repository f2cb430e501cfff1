#include "cpu/thread_pool.hpp"

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <barrier>
#include <thread>

namespace cuelbo::test {
namespace {

template <class F>
void for_each_block(int threads, int blocks, const F& f) {
  kernels::cpu::parallel_for(threads, blocks, kernels::cpu::BlockFunction(&f));
}

/// It returns only if that many threads are running blocks at the same time.
void meet_on(int threads) {
  std::barrier meeting(threads);
  for_each_block(threads, threads, [&](std::int64_t /*block*/) { meeting.arrive_and_wait(); });
}

TEST(ThreadPool, RunsEachBlockOnceAsJobsChangeSize) {
  for (int job = 0; job < 20000; ++job) {
    std::vector<int> runs(static_cast<std::size_t>(job * 7 % 41));
    for_each_block(1 + job % 5, static_cast<int>(runs.size()),
                   [&](std::int64_t block) { ++runs[static_cast<std::size_t>(block)]; });
    ASSERT_THAT(runs, testing::Each(1)) << job;
  }
}

TEST(ThreadPool, WakesWorkersThatHaveGoneToSleep) {
  for (int threads = 2; threads < 6; ++threads) {
    meet_on(threads);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    meet_on(threads);
  }
}

TEST(ThreadPool, ANestedJobStaysOnItsThread) {
  std::vector<int> strays(4);
  for_each_block(2, 4, [&](std::int64_t outer) {
    const std::thread::id own = std::this_thread::get_id();
    for_each_block(3, 100, [&](std::int64_t /*inner*/) {
      std::this_thread::yield();
      if (std::this_thread::get_id() != own) ++strays[static_cast<std::size_t>(outer)];
    });
  });
  EXPECT_THAT(strays, testing::Each(0));
}

TEST(ThreadPool, ParentAndChildBothHaveWorkersAfterAFork) {
  meet_on(3);
  const pid_t child = fork();
  if (child == 0) alarm(60);
  meet_on(3);
  if (child == 0) _exit(0);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace cuelbo::test
