#include "cuelbo/interrupt.hpp"

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

#include "base/interrupt.hpp"
#include "cpu/stop.hpp"
#include "cuelbo/error.hpp"

namespace cuelbo {
namespace {

using kernels::cpu::StopSource;

class AskingSource final : public StopSource {
 public:
  explicit AskingSource(std::function<bool()> go_on)
      : go_on_(std::move(go_on)), outer_(std::exchange(current, this)) {}
  AskingSource(const AskingSource&) = delete;
  AskingSource& operator=(const AskingSource&) = delete;
  ~AskingSource() { current = outer_; }

  static AskingSource* of_thread() { return static_cast<AskingSource*>(current); }

  bool requested() noexcept override {
    if (stopped_ || std::this_thread::get_id() != owner_ || Clock::now() < due_) return stopped_;
    due_ = Clock::time_point::max();  // `go_on` may call the library
    stopped_ = !go_on_();
    due_ = Clock::now() + kInterval;
    return stopped_;
  }

  void throw_if_stopped() const {
    if (stopped_) throw Cancelled("interrupted");
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kInterval{50};

  std::function<bool()> go_on_;
  StopSource* outer_;
  std::thread::id owner_ = std::this_thread::get_id();
  Clock::time_point due_ = Clock::now() + kInterval;
  std::atomic<bool> stopped_ = false;
};

}  // namespace

InterruptCheck::InterruptCheck(std::function<bool()> go_on)
    : source_(std::make_shared<AskingSource>(std::move(go_on))) {}
InterruptCheck::~InterruptCheck() = default;

void detail::allow_interrupt() {
  if (AskingSource* source = AskingSource::of_thread(); source != nullptr && source->requested())
    source->throw_if_stopped();
}

void detail::throw_if_interrupted() {
  if (const AskingSource* source = AskingSource::of_thread()) source->throw_if_stopped();
}

}  // namespace cuelbo
