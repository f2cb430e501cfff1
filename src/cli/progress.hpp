#pragma once

#include <chrono>
#include <cuelbo/context.hpp>
#include <cuelbo/interrupt.hpp>
#include <optional>
#include <string>

namespace cuelbo::cli {

/// Draws a bar on standard error, if that is a terminal and the work is slow enough to need one.
/// While it exists, Ctrl-C and SIGTERM ask the work to stop instead of ending the process.
class ProgressBar {
 public:
  /// A process that is not `alone` stops only between batches, when the others can too. Work
  /// that does not hear within a second is ended, unless it `saves` a checkpoint.
  ProgressBar(bool shown, bool alone, bool saves);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  /// Returns whether to go on.
  bool update(const Progress& progress);

 private:
  using Clock = std::chrono::steady_clock;

  std::optional<InterruptCheck> check_;
  bool shown_;
  bool drawn_ = false;
  std::string task_;
  std::int64_t done_ = 0;
  Clock::time_point updated_ = Clock::now();
  Clock::time_point task_start_ = updated_;
  Clock::time_point last_drawn_ = updated_;
};

}  // namespace cuelbo::cli
