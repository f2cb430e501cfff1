// Calling the CUDA runtime.
#pragma once

#include <cuda_runtime_api.h>
#include <fmt/format.h>

#include <string_view>

#include "backends/backend.hpp"
#include "cuda/launch.hpp"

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

inline kernels::cuda::Card describe_card(int gpu) {
  const auto attribute = [gpu](cudaDeviceAttr name) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, name, gpu), "describe the device");
    return value;
  };
  return {attribute(cudaDevAttrMultiProcessorCount),
          attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin)};
}

/// Switches to a GPU, and puts the caller's back afterwards.
class OnGpu {
 public:
  explicit OnGpu(int gpu) : gpu_(gpu), previous_(current_gpu()) {
    if (gpu_ != previous_) check(cudaSetDevice(gpu_), "select the device");
  }
  OnGpu(const OnGpu&) = delete;
  OnGpu& operator=(const OnGpu&) = delete;
  ~OnGpu() {
    if (gpu_ != previous_) cudaSetDevice(previous_);
  }

 private:
  int gpu_;
  int previous_;
};

}  // namespace cuelbo::detail
