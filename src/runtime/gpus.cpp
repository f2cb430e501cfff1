#include "runtime/gpus.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>

#include "runtime/device_copy.hpp"
#include "runtime/loaded_driver.hpp"

namespace cuelbo {
namespace detail {
namespace {

std::atomic<bool> any_gpu_started = false;

#ifdef CUELBO_CUDA_MODULE
std::filesystem::path find_own_folder() {
  Dl_info own{};
  if (dladdr(&any_gpu_started, &own) == 0) return {};
  std::error_code ignored;
  return std::filesystem::absolute(own.dli_fname, ignored).parent_path();
}

// Found as the library loads, before the working folder can change.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const std::filesystem::path own_folder = find_own_folder();

const CudaModule* open_module() {
  std::error_code ignored;
  const std::filesystem::path beside = own_folder / CUELBO_CUDA_MODULE;
  void* library =
      dlopen(std::filesystem::exists(beside, ignored) ? beside.c_str() : CUELBO_CUDA_MODULE,
             RTLD_NOW | RTLD_LOCAL);
  void* module = library == nullptr ? nullptr : dlsym(library, kCudaModuleSymbol);
  if (module != nullptr) return static_cast<const CudaModule*>(module);
  throw DeviceError(
      fmt::format("the CUDA back end does not load ({}). It needs the runtime of CUDA {}, from "
                  "NVIDIA's toolkit "
                  "or from pip's cuelbo[cuda{}]",
                  dlerror(), CUELBO_CUDA_MAJOR, CUELBO_CUDA_MAJOR));
}
#else
const CudaModule* open_module() { throw DeviceError("this copy of cuelbo was built without CUDA"); }
#endif

}  // namespace

const CudaModule& cuda_module() {
  // No lock, which a fork could leave held. Opening it twice does no harm.
  static std::atomic<const CudaModule*> module = nullptr;
  static std::atomic<pid_t> opener = 0;
  if (module == nullptr) {
    const CudaModule* opened = open_module();
    opener = getpid();
    module = opened;
  }
  if (opener != getpid()) {
    throw DeviceError(
        "this process was forked from one that had used CUDA, which does not work after a fork; "
        "start workers with spawn");
  }
  return *module;
}

std::vector<DeviceInfo> describe_gpus() try {
  std::vector<DeviceInfo> found;
  for (Gpu& gpu : cuda_module().gpus()) found.push_back(std::move(gpu.info));
  return found;
} catch (const DeviceError& error) {
  return {{Device::cuda, -1, false, "no GPU", error.what()}};
}

DeviceError no_usable_gpu(std::string_view cause) {
  return DeviceError{fmt::format("no usable GPU: {}", cause)};
}

std::vector<Gpu> list_gpus() try { return cuda_module().gpus(); } catch (const DeviceError& error) {
  throw no_usable_gpu(error.what());
}

const Gpu& numbered_gpu(const std::vector<Gpu>& all, int gpu) {
  if (std::cmp_less(gpu, all.size())) return all[static_cast<std::size_t>(gpu)];
  throw InputError(fmt::format("there is no GPU {}: {} found", gpu, all.size()));
}

std::unique_ptr<Backend> make_cuda_backend(const ContextOptions& options, const Gpu& gpu,
                                           std::optional<int> graph_repeats) try {
  if (!gpu.info.usable) throw DeviceError(gpu.info.detail);
  std::unique_ptr<Backend> backend = cuda_module().start(options, gpu.info.gpu, graph_repeats);
  any_gpu_started = true;
  return backend;
} catch (const DeviceError& error) {
  throw DeviceError(
      fmt::format("GPU {} ({}) cannot be used: {}", gpu.info.gpu, gpu.info.name, error.what()));
}

double gpu_start_seconds() {
  if (any_gpu_started) return 0;
  const LoadedDriver driver;
  return driver.has_started(driver.current_gpu().value_or(0)).value_or(false) ? kWarmStartSeconds
                                                                              : kColdStartSeconds;
}

}  // namespace detail

void detail::copy_and_wait(const Draws& draws, std::span<const double> values, double* to) {
  if (draws.gpu < 0) throw InputError("these draws are not in device memory");
  cuda_module().copy_and_wait(draws.gpu, draws.stream, values, to);
}

}  // namespace cuelbo
