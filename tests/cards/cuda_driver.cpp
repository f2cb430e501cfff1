// A libcuda.so.1 with the few calls that the library makes of the driver itself.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include "cards/fake_card.hpp"

cuelbo::test::FakeCard& cuelbo::test::fake_card() {
  static FakeCard card;
  return card;
}

using cuelbo::test::fake_card;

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

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = nullptr;
  return CUDA_SUCCESS;
}

/// A thread with no context has GPU 0 as its default, without starting it.
CUresult cuCtxSetCurrent(CUcontext /*context*/) {
  const cuelbo::test::FakeCard before = fake_card();
  fake_card().busy.clear();
  cudaSetDevice(0);
  fake_card() = before;
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
