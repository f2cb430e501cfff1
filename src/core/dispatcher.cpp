#include "core/dispatcher.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/require.hpp"
#include "core/options.hpp"
#include "runtime/loaded_driver.hpp"

namespace cuelbo::detail {
namespace {

/// Beyond a job's data, for its chunks of draws.
constexpr double kWorkingBytes = 0x1p27;

/// With a GPU or a stream of the user's, `automatic` has nothing to choose.
ContextOptions checked(ContextOptions options) {
  check_options(options);
  if (!options.allocator.allocate != !options.allocator.release)
    throw InputError("an allocator needs both its functions");
  const bool names_one = options.gpu >= 0 || options.stream != nullptr;
  if (const std::optional<GpuShare>& share = options.share) {
    if (names_one) throw InputError("a share of GPUs takes the place of gpu and stream");
    require_between("the share's rank", share->rank, 0, share->size - 1);
    for (const int gpu : share->gpus) require_between("gpus", gpu, 0, 1 << 16);
  }
  if (options.device == Device::automatic) {
    if (names_one || (options.share && !options.share->gpus.empty())) {
      options.device = Device::cuda;
    } else if (options.allocator.allocate) {
      throw InputError("an allocator serves one kind of memory, so choose the cpu or cuda device");
    }
  }
  if (options.device == Device::cpu && options.stream != nullptr)
    throw InputError("the cpu device takes no stream");
  return options;
}

void require_room(const Backend& gpu, double data_bytes) {
  const auto free = static_cast<double>(gpu.free_bytes());
  if (free >= data_bytes + kWorkingBytes) return;
  throw DeviceError(
      fmt::format("GPU {} ({}) is too full: it has {:.0f} MiB free, and the job needs {:.0f}",
                  gpu.gpu(), gpu.hardware(), free / 0x1p20, (data_bytes + kWorkingBytes) / 0x1p20));
}

/// With more processes than GPUs, some share one.
std::vector<Gpu> gpus_of_rank(const std::vector<Gpu>& all, const GpuShare& share) {
  std::vector<Gpu> own;
  for (std::size_t i = to_size(share.rank) % all.size(); i < all.size(); i += to_size(share.size))
    own.push_back(all[i]);
  return own;
}

}  // namespace

Dispatcher::Dispatcher(ContextOptions options) : options_(checked(std::move(options))) {
  if (automatic()) current_gpu_ = LoadedDriver().current_gpu();
  choose({.need = Need{Device::cpu, ""}});  // so that a device that cannot work shows at once
}

void Dispatcher::require_idle() const {
  const auto busy = [](const std::unique_ptr<Session>& own) { return own && own->busy(); };
  if (busy(cpu_) || std::ranges::any_of(gpus_, busy))
    throw InputError("a callback cannot use the Context that called it; give it one of its own");
}

Session& Dispatcher::cpu() {
  if (!cpu_) {
    ContextOptions own = options_;
    if (own.device == Device::cuda) own.allocator = {};  // which serves the GPU's memory
    cpu_ = std::make_unique<Session>(make_cpu_backend(own), options_.progress);
    cpu_speed_ = {static_cast<int>(cpu_->backend().concurrency()), default_pack_bytes()};
  }
  return *cpu_;
}

bool Dispatcher::has_gpus() const try {
  if (!gpus_.empty()) cuda_module();  // which refuses a forked process
  return !gpus_.empty();
} catch (const DeviceError& error) {
  throw no_usable_gpu(error.what());
}

std::vector<Gpu> Dispatcher::candidates() const {
  std::vector<Gpu> all = list_gpus();
  const auto unusable = [](const Gpu& gpu) { return !gpu.info.usable; };
  if (const std::optional<GpuShare>& share = options_.share) {
    std::vector<Gpu> listed;
    listed.reserve(share->gpus.size());
    for (const int gpu : share->gpus) listed.push_back(numbered_gpu(all, gpu));
    if (!std::ranges::all_of(all, unusable)) std::erase_if(all, unusable);
    return gpus_of_rank(listed.empty() ? all : listed, *share);
  }
  const int first =
      options_.gpu >= 0 ? options_.gpu : current_gpu_.value_or(cuda_module().current_gpu());
  if (!automatic()) return {numbered_gpu(all, first)};
  std::ranges::stable_partition(all, [first](const Gpu& gpu) { return gpu.info.gpu == first; });
  return all;
}

void Dispatcher::start(const std::vector<Gpu>& gpus) {
  std::vector<std::unique_ptr<Session>> sessions;
  std::vector<Gpu> used;
  std::vector<std::string> failures;
  const bool may_pass_over = options_.share ? options_.share->gpus.empty() : automatic();
  for (const Gpu& gpu : gpus) {
    try {
      if (!started_.contains(gpu.info.gpu))
        started_.emplace(gpu.info.gpu, make_cuda_backend(options_, gpu));
      // With no other to turn to, even a nearly full one is tried.
      if (may_pass_over && (!sessions.empty() || &gpu != &gpus.back()))
        require_room(*started_.at(gpu.info.gpu), 0);
    } catch (const DeviceError& error) {
      if (options_.share && !may_pass_over) throw;
      failures.emplace_back(error.what());
      continue;
    }
    // A GPU that is listed twice has one queue, which two threads cannot share.
    if (std::ranges::any_of(used, [&](const Gpu& u) { return u.info.gpu == gpu.info.gpu; }))
      continue;
    sessions.push_back(std::make_unique<Session>(started_.at(gpu.info.gpu), options_.progress));
    used.push_back(gpu);
    if (!options_.share) break;
  }
  passed_over_ = fmt::format("{}", fmt::join(failures, "; "));
  if (sessions.empty()) throw no_usable_gpu(passed_over_);
  // A user's stream or allocator serves this GPU, whichever is current later.
  if (!options_.share && (options_.stream != nullptr || options_.allocator.allocate))
    options_.gpu = used.front().info.gpu;
  gpus_ = std::move(sessions);
  in_use_ = std::move(used);
}

Placement Dispatcher::on_cpu(std::string reason) {
  return {Device::cpu, cpu().backend().hardware(), std::move(reason)};
}

Placement Dispatcher::on_gpu(std::string reason) {
  if (!has_gpus()) start(candidates());
  if (!passed_over_.empty()) reason += (reason.empty() ? "" : "; ") + passed_over_;
  return {Device::cuda, in_use_.front().info.name, std::move(reason)};
}

Placement Dispatcher::choose_by_cost(const Workload& work) {
  cpu();
  const double limit = cpu_seconds(work, precision(), cpu_speed_) / kGpuMargin;
  // The least that any card could take comes first, because even listing them starts the driver.
  const double least = gpu_seconds(work, precision(), {});
  const double start_seconds = least < limit ? gpu_start_seconds() : 0;
  if (!(least + start_seconds < limit))
    return on_cpu("the job is too small or too serial for a GPU");

  try {
    const std::vector<Gpu> gpus = has_gpus() ? in_use_ : candidates();
    const Gpu& first = gpus.front();
    const auto is_slow = [&](const Gpu& gpu) {
      GpuSpeed together = gpu.speed;
      if (options_.share) together.multiprocessors *= static_cast<double>(gpus.size());
      return gpu.info.usable && !(gpu_seconds(work, precision(), together) + start_seconds < limit);
    };
    std::vector<Gpu> fast;
    std::ranges::remove_copy_if(gpus, std::back_inserter(fast), is_slow);
    if (fast.empty()) {
      return on_cpu(fmt::format("it should be as fast as the {}{}", first.info.name,
                                is_double(work, precision()) && first.speed.single_to_double > 2
                                    ? ", which is slow in f64"
                                    : ""));
    }
    if (gpus_.empty()) start(fast);
    for (const std::unique_ptr<Session>& own : gpus_) {
      // What a session already holds is free for its next job, so that one is simply tried.
      if (!own->has_model()) require_room(own->backend(), work.bytes);
    }
    return on_gpu("it should be faster than the CPU");
  } catch (const DeviceError& error) {
    return on_cpu(error.what());
  }
}

Placement Dispatcher::choose(const Workload& work) {
  if (work.need && work.need->has_no_kernel) return on_cpu(work.need->reason);
  if (!automatic()) return options_.device == Device::cpu ? on_cpu("") : on_gpu("");
  if (!work.need) return choose_by_cost(work);
  if (work.need->device == Device::cpu) return on_cpu(work.need->reason);
  try {
    return on_gpu(work.need->reason);
  } catch (const DeviceError& error) {
    throw InputError(fmt::format("{}, but there is {}", work.need->reason, error.what()));
  }
}

void Dispatcher::place(const Workload& work) {
  placement_ = choose(work);
  running_ = placement_.device == Device::cpu ? &cpu() : gpus_.front().get();
}

void Dispatcher::fall_back(const DeviceError& error) {
  placement_ = on_cpu(fmt::format("the {} failed: {}", placement_.hardware, error.what()));
  running_ = &cpu();
  gpus_.clear();
}

Session& Dispatcher::session() {
  if (running_ != nullptr) return *running_;
  if (options_.device == Device::cpu) return cpu();
  try {
    on_gpu("");
    return *gpus_.front();
  } catch (const DeviceError&) {
    if (!automatic()) throw;
    return cpu();
  }
}

std::vector<Session*> Dispatcher::other_gpus() {
  std::vector<Session*> others;
  if (session().backend().device() == Device::cpu) return others;
  for (std::size_t i = 1; i < gpus_.size(); ++i) others.push_back(gpus_[i].get());
  return others;
}

void Dispatcher::release_memory() {
  cpu_.reset();
  gpus_.clear();
  current_gpu_.reset();
}

}  // namespace cuelbo::detail
