#include "cli/progress.hpp"

#include <fmt/format.h>
#include <sys/time.h>
#include <unistd.h>

#include <csignal>
#include <iostream>

namespace cuelbo::cli {
namespace {

volatile std::sig_atomic_t interrupted = 0;

volatile std::sig_atomic_t has_deadline = 0;

void set_alarm(long microseconds) {
  const itimerval once{.it_interval = {}, .it_value = {.tv_sec = 0, .tv_usec = microseconds}};
  setitimer(ITIMER_REAL, &once, nullptr);
}

/// For work inside one long call of another library.
extern "C" void end_now(int /*signal*/) {
  constexpr char kMessage[] = "\nerror: interrupted\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage, sizeof kMessage - 1);
  _exit(1);
}

/// A second signal ends the process.
extern "C" void note_interruption(int signal) {
  interrupted = 1;
  std::signal(signal, SIG_DFL);
  if (has_deadline != 0) set_alarm(700'000);
}

/// Once the work has heard, it is left to stop by itself.
bool may_go_on() {
  if (interrupted != 0) set_alarm(0);
  return interrupted == 0;
}

constexpr const char* kClearLine = "\r\x1b[K";

}  // namespace

ProgressBar::ProgressBar(bool shown, bool alone, bool saves)
    : shown_(shown && isatty(STDERR_FILENO) != 0) {
  if (alone) check_.emplace(may_go_on);
  if (alone && !saves) {
    std::signal(SIGALRM, end_now);
    has_deadline = 1;
  }
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, note_interruption);
}

ProgressBar::~ProgressBar() {
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, SIG_DFL);
  set_alarm(0);
  if (drawn_) std::cerr << kClearLine << std::flush;
}

bool ProgressBar::update(const Progress& progress) {
  using namespace std::chrono_literals;
  if (progress.task != task_ || progress.done <= done_) task_start_ = updated_;
  task_ = progress.task;
  done_ = progress.done;
  updated_ = Clock::now();
  if (shown_ && progress.total > 0 && updated_ - last_drawn_ > 200ms) {
    constexpr int kWidth = 20;
    const double rate =
        static_cast<double>(done_) / std::chrono::duration<double>(updated_ - task_start_).count();
    const auto left =
        static_cast<std::int64_t>(static_cast<double>(progress.total - done_) / rate + 1);
    std::cerr << kClearLine
              << fmt::format(
                     "{} [{:<{}}] {}/{}, {:.{}f}/s, {}:{:02} left", task_,
                     std::string(static_cast<std::size_t>(kWidth * done_ / progress.total), '#'),
                     kWidth, done_, progress.total, rate, rate < 10 ? 2 : 0, left / 60, left % 60)
              << std::flush;
    drawn_ = true;
    last_drawn_ = updated_;
  }
  return may_go_on();
}

}  // namespace cuelbo::cli
