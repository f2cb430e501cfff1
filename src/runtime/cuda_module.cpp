// The module's entry points, and what it knows of a GPU without starting it.
#include "runtime/architectures.hpp"
#include "runtime/cuda_backend.hpp"
#include "runtime/cuda_calls.hpp"
#include "runtime/gpus.hpp"

namespace cuelbo::detail {
namespace {

constexpr int kOldestCapability = 80;

/// Empty if there is none.
std::string obstacle_of(int gpu) {
  const int capability = capability_of(gpu);
  if (capability < kOldestCapability) return "8.0 or later is needed";
  if (attribute_of(gpu, cudaDevAttrComputeMode) == cudaComputeModeProhibited)
    return "its compute mode is prohibited";
  if (has_code_for(CUELBO_ARCHITECTURES, capability, driver_version() >= CUDART_VERSION)) return {};
  return fmt::format(
      "this copy of cuelbo is built for {}; build it with CUDAARCHS={}{}", CUELBO_ARCHITECTURES,
      capability,
      has_code_for(CUELBO_ARCHITECTURES, capability, true) ? ", or update the driver" : "");
}

Gpu describe_gpu(int gpu) try {
  const cudaDeviceProp properties = properties_of(gpu);
  const std::string obstacle = obstacle_of(gpu);
  const int ratio = attribute_of(gpu, cudaDevAttrSingleToDoublePrecisionPerfRatio);
  const std::string offers =
      fmt::format("{} multiprocessors, {} MiB, f64 at 1/{} of f32", properties.multiProcessorCount,
                  properties.totalGlobalMem >> 20, ratio);
  DeviceInfo info{Device::cuda, gpu, obstacle.empty(), properties.name,
                  fmt::format("compute capability {}.{}, {}", properties.major, properties.minor,
                              obstacle.empty() ? offers : "but " + obstacle)};
  return {std::move(info), {static_cast<double>(properties.multiProcessorCount), ratio}};
} catch (const DeviceError& error) {
  DeviceInfo info{Device::cuda, gpu, false, "unknown", error.what()};
  return {std::move(info)};
}

std::vector<Gpu> describe_each_gpu() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess || count == 0) {
    cudaGetLastError();
    throw DeviceError(status == cudaErrorInsufficientDriver
                          ? "the NVIDIA driver is missing, or older than this CUDA runtime"
                          : cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status));
  }
  std::vector<Gpu> gpus;
  gpus.reserve(static_cast<std::size_t>(count));
  for (int gpu = 0; gpu < count; ++gpu) gpus.push_back(describe_gpu(gpu));
  return gpus;
}

void copy_on_stream(int gpu, void* stream, std::span<const double> values, double* to) {
  const OnGpu guard(gpu);
  auto* const own = static_cast<cudaStream_t>(stream);
  if (!values.empty()) {
    check(cudaMemcpyAsync(to, values.data(), values.size_bytes(), cudaMemcpyDefault, own),
          "copy a callback's results");
  }
  check(cudaStreamSynchronize(own), "run a callback's work");
}

}  // namespace
}  // namespace cuelbo::detail

extern "C" CUELBO_API const cuelbo::detail::CudaModule cuelbo_cuda_module{
    .gpus = cuelbo::detail::describe_each_gpu,
    .current_gpu = cuelbo::detail::current_gpu,
    .start = cuelbo::detail::start_cuda_backend,
    .copy_and_wait = cuelbo::detail::copy_on_stream};
