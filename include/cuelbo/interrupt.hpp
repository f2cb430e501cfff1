#pragma once

#include <functional>
#include <memory>

#include "cuelbo/export.hpp"

namespace cuelbo {

/// Lets any long call on this thread be stopped, such as reading a table or building a model. While
/// it lives, they call `go_on` about every 50 ms. Once that returns false they throw Cancelled. It
/// must not throw. In a cluster, use ContextOptions::progress, which stops all the processes
/// together.
class CUELBO_API InterruptCheck {
 public:
  explicit InterruptCheck(std::function<bool()> go_on);
  InterruptCheck(const InterruptCheck&) = delete;
  InterruptCheck& operator=(const InterruptCheck&) = delete;
  ~InterruptCheck();

 private:
  std::shared_ptr<void> source_;
};

}  // namespace cuelbo
