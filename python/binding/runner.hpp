#pragma once

#include <atomic>
#include <chrono>

#include "convert.hpp"

namespace cuelbo::python {

/// A context whose work leaves the interpreter free, and stops at Ctrl-C.
class Runner {
 public:
  explicit Runner(nb::dict given) : context_(read_options(Options(std::move(given)))) {}
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  [[nodiscard]] const Context& context() const { return context_; }

  void release_memory() {
    run([](Context& context) { context.release_memory(); });
  }

  template <class Work>
  auto run(const Work& work) {
    if (busy_.exchange(true))
      throw InputError("this context is in use; give each thread and callback its own");
    const std::unique_ptr<std::atomic<bool>, Release> release(&busy_);
    interruption_ = nullptr;
    try {
      const nb::gil_scoped_release unlocked;
      return work(context_);
    } catch (const Cancelled&) {
      if (interruption_) std::rethrow_exception(std::exchange(interruption_, nullptr));
      throw;
    }
  }

 private:
  using Clock = std::chrono::steady_clock;
  struct Release {
    void operator()(std::atomic<bool>* busy) const { *busy = false; }
  };

  ContextOptions read_options(Options given) {
    ContextOptions options{.progress = [this](const Progress&) { return may_go_on(); }};
    given.read("device", options.device);
    given.read("precision", options.precision);
    given.read("threads", options.threads);
    given.read("gpu", options.gpu);
    given.finish("a context");
    return options;
  }

  bool may_go_on() {
    if (interruption_) return false;
    // Taking the interpreter from a busy thread costs 5 ms.
    if (Clock::now() < next_look_) return true;
    next_look_ = Clock::now() + std::chrono::milliseconds(100);
    const nb::gil_scoped_acquire locked;
    if (!locked) return false;
    if (PyErr_CheckSignals() != 0) interruption_ = std::make_exception_ptr(nb::python_error());
    return !interruption_;
  }

  std::atomic<bool> busy_ = false;
  std::exception_ptr interruption_;
  Clock::time_point next_look_;
  Context context_;
};

}  // namespace cuelbo::python
