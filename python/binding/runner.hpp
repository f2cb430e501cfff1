#pragma once

#include <atomic>

#include "unlocked.hpp"

namespace cuelbo::python {

/// A context whose work leaves the interpreter free, and stops at Ctrl-C.
class Runner {
 public:
  explicit Runner(const nb::dict& given) : context_(settings_of(Scope::context, given).context) {}
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  [[nodiscard]] const Context& context() const { return context_; }

  template <class Work>
  auto run(const Work& work) {
    if (busy_.exchange(true))
      throw InputError("this context is in use; give each thread and callback its own");
    const std::unique_ptr<std::atomic<bool>, Release> release(&busy_);
    return run_unlocked([&] { return work(context_); });
  }

  void release_memory() {
    run([](Context& context) {
      context.release_memory();
      return true;
    });
  }

 private:
  struct Release {
    void operator()(std::atomic<bool>* busy) const { *busy = false; }
  };

  std::atomic<bool> busy_ = false;
  Context context_;
};

}  // namespace cuelbo::python
