// Stands between the CUDA back end and the simulator. A program's own symbols are found first.
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <algorithm>
#include <mutex>

#include "cards/fake_card.hpp"

using cuelbo::test::fake_card;

#define CUELBO_QUOTE(name) #name
#define CUELBO_NEXT(name) reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, CUELBO_QUOTE(name)))

namespace {

std::mutex card_mutex;

/// Nearly every call makes a context on the thread's GPU, if there is none.
void start_current(bool waits = false) {
  int gpu = 0;
  cudaGetDevice(&gpu);
  const std::scoped_lock lock(card_mutex);
  fake_card().started.insert(gpu);
  fake_card().waits += waits ? 1 : 0;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaSetDevice(int gpu) {
  if (fake_card().busy.contains(gpu)) return cudaErrorDevicesUnavailable;
  const cudaError_t status = CUELBO_NEXT(cudaSetDevice)(gpu);
  start_current();
  return status;
}

cudaError_t cudaInitDevice(int gpu, unsigned /*device_flags*/, unsigned /*flags*/) {
  if (fake_card().busy.contains(gpu)) return cudaErrorDevicesUnavailable;
  const std::scoped_lock lock(card_mutex);
  fake_card().started.insert(gpu);
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
  start_current();
  return CUELBO_NEXT(cudaFree)(memory);
}

cudaError_t cudaFreeHost(void* memory) {
  start_current();
  return CUELBO_NEXT(cudaFreeHost)(memory);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  start_current();
  return CUELBO_NEXT(cudaStreamDestroy)(stream);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  start_current(/*waits=*/true);
  return CUELBO_NEXT(cudaStreamSynchronize)(stream);
}

/// The library's host memory is pageable.
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  start_current(/*waits=*/true);
  return CUELBO_NEXT(cudaMemcpyAsync)(to, from, bytes, kind, stream);
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  start_current();
  if (fake_card().shared_bytes > 0) {
    fake_card().most_shared_bytes =
        std::max(fake_card().most_shared_bytes, static_cast<unsigned>(shared_bytes));
  }
  return CUELBO_NEXT(cudaLaunchKernel)(kernel, grid, block, arguments, shared_bytes, stream);
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr name, int gpu) {
  const cudaError_t status = CUELBO_NEXT(cudaDeviceGetAttribute)(value, name, gpu);
  if (name == cudaDevAttrSingleToDoublePrecisionPerfRatio) *value = fake_card().single_to_double;
  if (name == cudaDevAttrComputeCapabilityMajor && fake_card().too_old.contains(gpu)) *value = 7;
  if (name == cudaDevAttrMaxSharedMemoryPerBlockOptin && fake_card().shared_bytes > 0)
    *value = fake_card().shared_bytes;
  return status;
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = fake_card().driver_version > 0 ? fake_card().driver_version : CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = fake_card().runtime_version > 0 ? fake_card().runtime_version : CUDART_VERSION;
  return cudaSuccess;
}

/// Only PTX can run here.
cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* code, cudaJitOption* options,
                                void** values, unsigned count, cudaLibraryOption* own_options,
                                void** own_values, unsigned own_count) {
  fake_card().loaded.assign(static_cast<const char*>(code), 4);
  if (fake_card().loaded.ends_with("ELF")) return cudaErrorNotSupported;
  return CUELBO_NEXT(cudaLibraryLoadData)(library, code, options, values, count, own_options,
                                          own_values, own_count);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
