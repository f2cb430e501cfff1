// Calling the CUDA runtime.
#pragma once

#include <cuda_runtime_api.h>
#include <fmt/format.h>
#include <unistd.h>

#include <string_view>

#include "cuda/launch.hpp"
#include "runtime/backend.hpp"
#include "runtime/loaded_driver.hpp"

namespace cuelbo::detail {

inline void check(cudaError_t status, std::string_view action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would report this failure again
  throw DeviceError(fmt::format("CUDA failed to {}: {} ({})", action, cudaGetErrorString(status),
                                cudaGetErrorName(status)));
}

inline int current_gpu() {
  int gpu = 0;
  check(cudaGetDevice(&gpu), "find the current device");
  return gpu;
}

/// As CUDART_VERSION counts: the newest toolkit whose PTX the driver can compile.
inline int driver_version() {
  int version = 0;
  check(cudaDriverGetVersion(&version), "find the driver's version");
  return version;
}

inline int attribute_of(int gpu, cudaDeviceAttr name) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, name, gpu), "describe the device");
  return value;
}

inline cudaDeviceProp properties_of(int gpu) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, gpu), "describe the device");
  return properties;
}

/// Such as 86.
inline int capability_of(int gpu) {
  return 10 * attribute_of(gpu, cudaDevAttrComputeCapabilityMajor) +
         attribute_of(gpu, cudaDevAttrComputeCapabilityMinor);
}

inline kernels::cuda::Card describe_card(int gpu) {
  return {attribute_of(gpu, cudaDevAttrMultiProcessorCount),
          attribute_of(gpu, cudaDevAttrMaxSharedMemoryPerBlockOptin)};
}

/// Switches to a GPU, and puts the caller's back afterwards. Without it, nearly any call would
/// start the thread's default GPU, which may be another process's.
class OnGpu {
 public:
  explicit OnGpu(int gpu) : gpu_(gpu), previous_(current_gpu()) {
    if (gpu_ == previous_) return;
    // Not cudaSetDevice, if the driver is there: only that call could undo it, and would start a
    // GPU that was merely the default, taking half a GiB there.
    check(cudaInitDevice(gpu_, 0, 0), "start the device");
    entered_ = driver().enter(gpu_);
    if (!entered_) check(cudaSetDevice(gpu_), "select the device");
  }
  OnGpu(const OnGpu&) = delete;
  OnGpu& operator=(const OnGpu&) = delete;
  ~OnGpu() {
    if (entered_) {
      driver().leave();
    } else if (gpu_ != previous_) {
      cudaSetDevice(previous_);
    }
  }

 private:
  /// The runtime has loaded it by now. Never destroyed, as static contexts may outlive it.
  static const LoadedDriver& driver() {
    static const auto* const loaded = new LoadedDriver;
    return *loaded;
  }

  int gpu_;
  int previous_;
  bool entered_ = false;
};

/// A deleter that calls `release` on a GPU. A forked child's copy of a handle is not its to
/// release.
template <class Release>
auto deleter_on(int gpu, Release release) {
  return [gpu, release = std::move(release), owner = getpid()](auto* handle) noexcept {
    if (getpid() != owner) return;
    try {
      const OnGpu guard(gpu);
      release(handle);
    } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): the runtime has shut down
    }
  };
}

}  // namespace cuelbo::detail
