// A work-stealing pool for jobs that last microseconds, on cores that others may be using.
//
// Each thread starts on its own run of blocks, which keeps their data in its cache from one stage
// to the next, and then takes what the others have left. There is no barrier: the caller waits
// only for blocks that have been begun, so a worker that is asleep or has no core delays nobody.
// OpenMP waits for every thread of its team, and oneTBB does not survive a fork.
#include "cpu/thread_pool.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

// These are null unless the host program uses OpenMP.
extern "C" {
[[gnu::weak]] int omp_get_max_threads();
[[gnu::weak]] int omp_in_parallel();
[[gnu::weak]] int omp_get_num_places();
[[gnu::weak]] int omp_get_place_num_procs(int place);
[[gnu::weak]] void omp_get_place_proc_ids(int place, int* ids);
}

namespace cuelbo::kernels::cpu {
namespace {

/// A waiting thread spins, then offers its core to others at each turn, and then sleeps.
struct Backoff {
  std::chrono::microseconds yield_after;
  std::chrono::microseconds sleep_after;
};

/// Long enough to bridge the serial work between two stages.
constexpr Backoff kIdleWorker{.yield_after = std::chrono::microseconds(2),
                              .sleep_after = std::chrono::microseconds(500)};
/// The caller never yields, since a busy process would keep the core for a whole time slice.
constexpr Backoff kWaitingCaller{.yield_after = std::chrono::microseconds(50),
                                 .sleep_after = std::chrono::microseconds(50)};

void spin_once() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

/// Lets one thread wait for a condition on atomics, which others change and then call `wake`.
class Waiter {
 public:
  template <class Condition>
  void wait(Backoff backoff, const Condition& holds) {
    using Clock = std::chrono::steady_clock;
    if (holds()) return;
    const Clock::time_point start = Clock::now();
    for (Clock::duration waited{}; waited < backoff.sleep_after; waited = Clock::now() - start) {
      waited < backoff.yield_after ? spin_once() : std::this_thread::yield();
      if (holds()) return;
    }
    std::unique_lock lock(mutex_);
    asleep_ = true;
    changed_.wait(lock, holds);
    asleep_ = false;
  }

  void wake() {
    if (!asleep_) return;
    // The sleeper may have tested its condition and not yet begun to wait.
    mutex_.lock();
    mutex_.unlock();
    changed_.notify_one();
  }

 private:
  std::atomic<bool> asleep_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
};

/// Two cache lines, which processors fetch in pairs.
constexpr std::size_t kUnshared = 128;

struct alignas(std::int64_t) BlockRange {
  std::int32_t first;
  std::int32_t end;

  [[nodiscard]] bool empty() const { return first == end; }
};

/// One thread's blocks. It takes them from the front, and thieves take them from the back.
struct alignas(kUnshared) Deque {
  std::atomic<BlockRange> blocks;
  Waiter owner;

  std::optional<std::int32_t> take(bool as_owner) {
    for (BlockRange left = blocks; !left.empty();) {
      BlockRange rest = left;
      const std::int32_t block = as_owner ? rest.first++ : --rest.end;
      if (blocks.compare_exchange_weak(left, rest)) return block;
    }
    return std::nullopt;
  }
};

/// Under OMP_PROC_BIND the host's thread is bound to one place, and its workers would inherit that.
void allow_all_openmp_places(std::jthread& worker) {
  if (omp_get_num_places == nullptr || omp_get_num_places() == 0) return;
  cpu_set_t cores{};
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> ids(static_cast<std::size_t>(omp_get_place_num_procs(place)));
    omp_get_place_proc_ids(place, ids.data());
    for (const int id : ids) CPU_SET(id, &cores);
  }
  pthread_setaffinity_np(worker.native_handle(), sizeof cores, &cores);
}

/// Set in a worker, in a caller during its job, and in a thread that is ending.
thread_local bool works_alone = false;

class ThreadPool {
 public:
  explicit ThreadPool(std::size_t threads) : deques_(threads) {
    workers_.reserve(threads - 1);
    try {
      for (std::size_t own = 1; own < threads; ++own)
        allow_all_openmp_places(workers_.emplace_back([this, own] { serve(own); }));
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // The system allows no more threads. Those that exist take the blocks of the rest.
    }
  }
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() {
    closing_ = true;
    for (Deque& deque : deques_) deque.owner.wake();
  }

  [[nodiscard]] std::size_t threads() const { return deques_.size(); }

  void run(std::size_t team, std::int32_t blocks, BlockFunction f) {
    // Others read these only after taking a block, which orders them.
    f_ = f;
    team_.store(team, std::memory_order_relaxed);
    unfinished_.store(blocks, std::memory_order_relaxed);
    const auto first_of = [&](std::size_t thread) {
      return static_cast<std::int32_t>(thread * static_cast<std::size_t>(blocks) / team);
    };
    for (std::size_t thread = 0; thread < team; ++thread) {
      deques_[thread].blocks = {.first = first_of(thread), .end = first_of(thread + 1)};
      deques_[thread].owner.wake();
    }
    work(0);
    deques_[0].owner.wait(kWaitingCaller, [this] { return unfinished_ == 0; });
  }

 private:
  void serve(std::size_t own) {
    works_alone = true;
    Deque& deque = deques_[own];
    while (!closing_) {
      deque.owner.wait(kIdleWorker, [&] { return !deque.blocks.load().empty() || closing_; });
      work(own);
    }
  }

  /// The job cannot end, nor another begin, between taking a block and counting it as finished.
  void work(std::size_t own) {
    std::int32_t done = 0;
    for (; const auto block = deques_[own].take(true); ++done) f_(*block);
    for (std::size_t step = 1, team = team_; step < team; ++step) {
      for (; const auto block = deques_[(own + step) % team].take(false); ++done) f_(*block);
    }
    if (done > 0 && unfinished_.fetch_sub(done) == done) deques_[0].owner.wake();
  }

  std::vector<Deque> deques_;  ///< The caller's comes first.
  std::atomic<bool> closing_ = false;
  alignas(kUnshared) BlockFunction f_;
  std::atomic<std::size_t> team_ = 1;
  std::atomic<std::int32_t> unfinished_ = 0;
  std::vector<std::jthread> workers_;  ///< Last, so that they are joined first.
};

thread_local struct OwnPool {
  std::unique_ptr<ThreadPool> pool;

  /// The destructor of a static object may still call the library.
  ~OwnPool() { works_alone = true; }
} own_pool;

/// A child inherits no threads. It and its parent each start new ones when they next need them.
void stop_workers_before_fork() {
  if (!works_alone) own_pool.pool.reset();
}

}  // namespace

int default_threads() {
  if (omp_get_max_threads != nullptr) return std::min(omp_get_max_threads(), kMostThreads);
  // Like OpenMP, this takes the first of a list, and passes over a value that is no count.
  const char* stated = std::getenv("OMP_NUM_THREADS");
  long threads = stated == nullptr ? 0 : std::strtol(stated, nullptr, 10);
  if (cpu_set_t cores; threads < 1) {
    threads = sched_getaffinity(0, sizeof cores, &cores) == 0
                  ? CPU_COUNT(&cores)
                  : static_cast<long>(std::thread::hardware_concurrency());
  }
  return static_cast<int>(std::clamp<long>(threads, 1, kMostThreads));
}

void parallel_for(int threads, std::int32_t blocks, BlockFunction f) {
  const int team = std::min(threads, blocks);
  if (team <= 1 || works_alone || (omp_in_parallel != nullptr && omp_in_parallel() != 0)) {
    for (std::int32_t block = 0; block < blocks; ++block) f(block);
    return;
  }
  std::unique_ptr<ThreadPool>& pool = own_pool.pool;
  if (const auto wanted = static_cast<std::size_t>(threads); !pool || pool->threads() < wanted) {
    [[maybe_unused]] static const int once =
        pthread_atfork(stop_workers_before_fork, nullptr, nullptr);
    pool = std::make_unique<ThreadPool>(wanted);
  }
  works_alone = true;
  pool->run(static_cast<std::size_t>(team), blocks, f);
  works_alone = false;
}

}  // namespace cuelbo::kernels::cpu
