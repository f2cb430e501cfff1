// A method is written for one model, as straight code. Threads let it stop in the middle.
#include "parallel/lockstep.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "base/interrupt.hpp"
#include "cpu/thread_pool.hpp"
#include "parallel/merged_calls.hpp"
#include "parallel/merged_programs.hpp"
#include "runtime/relay.hpp"

namespace cuelbo::detail {
namespace {

class Lockstep {
 public:
  Lockstep(Session& session, Index count, const std::function<void(Index, Session&)>& job)
      : session_(session), count_(count), job_(job) {}

  void run() {
    const Backend& backend = session_.backend();
    const Index cores =
        backend.device() == Device::cpu ? backend.concurrency() : kernels::cpu::default_threads();
    std::deque<Member> members;
    std::vector<std::jthread> threads;
    std::unique_lock lock(mutex_);
    guard([&] {
      while (size_of(threads) < std::min(count_, kLockstepJobs)) {
        Member& member = members.emplace_back(*this);
        threads.emplace_back([&member] { member.work(); });
        ready_.push_back(&member);
      }
    });
    while (!ready_.empty()) {
      while (running_ < cores && !ready_.empty()) wake_next();
      while (!idle_.wait_for(lock, std::chrono::milliseconds(50), [&] { return running_ == 0; }))
        guard([] { allow_interrupt(); });
      if (!failure_) guard([&] { serve(); });
      calls_.clear();
      runs_.clear();
      ready_ = std::exchange(waiting_, {});
    }
    lock.unlock();
    threads.clear();
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  class Member final : public Relay {
   public:
    explicit Member(Lockstep& all) : all_(all) {}

    void work() noexcept {
      std::unique_lock lock(all_.mutex_);
      await_turn(lock);
      std::optional<Session> own;
      while (!all_.failure_ && all_.next_ < all_.count_) {
        const Index next = all_.next_++;
        lock.unlock();
        std::exception_ptr failure;
        try {
          if (!own) own.emplace(make_host_backend()).backend().set_relay(this);
          all_.job_(next, *own);
        } catch (...) {
          failure = std::current_exception();
        }
        lock.lock();
        if (!all_.failure_) all_.failure_ = failure;
      }
      all_.end_turn();
      lock.unlock();
    }

    void wake() {
      has_turn_ = true;
      woken_.notify_one();
    }

    std::unique_ptr<Executable> load(const kernels::Program& program, std::span<const double> data,
                                     std::span<const std::int32_t> indices) override {
      std::optional<ProgramShape> shape = all_.session_.backend().shape_of(program);
      if (!shape) return nullptr;
      return std::make_unique<Relayed>(*this,
                                       ShapedProgram{program, std::move(*shape), data, indices});
    }

    void call(const Callback& callback, const Draws& draws) override {
      CallRequest request{callback, draws};
      wait_for(all_.calls_, request);
      if (request.failure) std::rethrow_exception(request.failure);
    }

   private:
    class Relayed final : public Executable {
     public:
      Relayed(Member& member, ShapedProgram program)
          : member_(member), program_(std::move(program)) {}

      [[nodiscard]] Index scratch_bytes(Index /*capacity*/) const override { return 0; }
      void run(const kernels::Frame& frame) const override {
        RunRequest request{program_, frame};
        member_.wait_for(member_.all_.runs_, request);
      }

     private:
      Member& member_;
      ShapedProgram program_;
    };

    void await_turn(std::unique_lock<std::mutex>& lock) {
      woken_.wait(lock, [&] { return has_turn_; });
      has_turn_ = false;
    }

    template <class Request>
    void wait_for(std::vector<Request*>& requests, Request& request) {
      std::unique_lock lock(all_.mutex_);
      requests.push_back(&request);
      all_.waiting_.push_back(this);
      all_.end_turn();
      await_turn(lock);
      if (all_.failure_) throw Cancelled("its batch has stopped");
    }

    Lockstep& all_;
    std::condition_variable woken_;
    bool has_turn_ = false;
  };

  /// The first failure ends every job, at its next evaluation.
  template <class Work>
  void guard(const Work& work) {
    try {
      work();
    } catch (...) {
      if (!failure_) failure_ = std::current_exception();
    }
  }

  void wake_next() {
    ++running_;
    ready_.front()->wake();
    ready_.pop_front();
  }

  /// Hands a core on, so that no more threads run than there are cores.
  void end_turn() {
    if (!ready_.empty()) wake_next();
    if (--running_ == 0) idle_.notify_one();
  }

  void serve() {
    allow_interrupt();
    make_calls(session_, calls_);
    run_programs(session_, runs_);
  }

  Session& session_;
  Index count_;
  const std::function<void(Index, Session&)>& job_;

  std::mutex mutex_;
  std::condition_variable idle_;
  Index next_ = 0;
  Index running_ = 0;
  std::deque<Member*> ready_;
  std::deque<Member*> waiting_;
  std::vector<CallRequest*> calls_;
  std::vector<RunRequest*> runs_;
  std::exception_ptr failure_;
};

}  // namespace

void in_lockstep(Session& session, Index count, const std::function<void(Index, Session&)>& job) {
  Lockstep(session, count, job).run();
}

}  // namespace cuelbo::detail
