// A libcuda.so.1 with the few calls that the library makes of the driver itself.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <array>
#include <vector>

#include "cards/fake_card.hpp"

cuelbo::test::FakeCard& cuelbo::test::fake_card() {
  static FakeCard card;
  return card;
}

using cuelbo::test::fake_card;

namespace {

std::array handles{0, 1};
thread_local std::vector<int> earlier_gpus;

void select_without_starting(int gpu) {
  // The simulator's own, and not the program's.
  static auto* const select = reinterpret_cast<decltype(&cudaSetDevice)>(
      dlsym(dlopen("libcudart.so.13", RTLD_LAZY), "cudaSetDevice"));
  select(gpu);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return fake_card().started.empty() ? CUDA_ERROR_NOT_INITIALIZED : CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* /*flags*/, int* active) {
  *active = static_cast<int>(fake_card().started.count(device));
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  cudaGetDevice(device);
  return fake_card().started.contains(*device) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  *context = reinterpret_cast<CUcontext>(&handles.at(static_cast<std::size_t>(device)));
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice /*device*/) { return CUDA_SUCCESS; }

CUresult cuCtxPushCurrent(CUcontext context) {
  cudaGetDevice(&earlier_gpus.emplace_back());
  select_without_starting(*reinterpret_cast<int*>(context));
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* /*context*/) {
  select_without_starting(earlier_gpus.back());
  earlier_gpus.pop_back();
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
