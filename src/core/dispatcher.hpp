#pragma once

#include <map>

#include "core/session.hpp"
#include "runtime/gpus.hpp"

namespace cuelbo::detail {

/// What a Context owns: a session on each device that it has used, and the choice among them.
class Dispatcher {
 public:
  explicit Dispatcher(ContextOptions options);

  [[nodiscard]] Precision precision() const { return options_.precision; }
  [[nodiscard]] bool has_share() const { return options_.share.has_value(); }
  /// Throws if a user's callback is running.
  void require_idle() const;

  /// The running job's session. Between jobs, that of the device that Context::device names.
  Session& session();
  /// Its further GPUs, if that session is on one.
  std::vector<Session*> other_gpus();

  /// Runs `job` where the Workload from `describe` should finish first, and records that in its
  /// result. If a GPU that it did not need fails, the job starts again on the CPU. A job within a
  /// job stays where that one is.
  template <class Describe, class Job>
  auto run(const Describe& describe, const Job& job) {
    if (running_ != nullptr) return stamped(job(*running_));
    const Running running(*this);
    place(options_.device == Device::cpu ? Workload{} : describe());
    try {
      return stamped(job(*running_));
    } catch (const DeviceError& error) {
      // By now a checkpoint may have begun, or rows have been handed over.
      if (!automatic() || placement_.device == Device::cpu || describe().need) throw;
      fall_back(error);
    }
    return stamped(job(*running_));
  }

  /// Where `run` would put a job. It starts any GPU that it chooses.
  Placement choose(const Workload& work);

  void release_memory();

 private:
  struct Running {
    explicit Running(Dispatcher& own) : dispatcher(own) {}
    Running(const Running&) = delete;
    Running& operator=(const Running&) = delete;
    ~Running() { dispatcher.running_ = nullptr; }
    Dispatcher& dispatcher;
  };

  template <class Result>
  [[nodiscard]] Result stamped(Result result) const {
    result.placement = placement_;
    return result;
  }

  [[nodiscard]] bool automatic() const { return options_.device == Device::automatic; }
  void place(const Workload& work);
  void fall_back(const DeviceError& error);
  Placement on_cpu(std::string reason);
  Placement on_gpu(std::string reason);
  Placement choose_by_cost(const Workload& work);

  Session& cpu();
  /// Whether any are in use. Throws a DeviceError if this process only inherited them.
  [[nodiscard]] bool has_gpus() const;
  /// The GPUs to try, in order.
  [[nodiscard]] std::vector<Gpu> candidates() const;
  /// Starts one, or with a share, all that can be. Throws a DeviceError if none can.
  void start(const std::vector<Gpu>& gpus);

  ContextOptions options_;
  std::optional<int> current_gpu_;  ///< The thread's when the context was made, if it had one.
  std::unique_ptr<Session> cpu_;
  CpuSpeed cpu_speed_;
  std::map<int, std::shared_ptr<Backend>> started_;
  std::vector<std::unique_ptr<Session>> gpus_;
  std::vector<Gpu> in_use_;  ///< One for each of `gpus_`.
  std::string passed_over_;  ///< Why other GPUs were not started.
  Session* running_ = nullptr;
  Placement placement_;
};

}  // namespace cuelbo::detail
