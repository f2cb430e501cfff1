#include <cuda_runtime_api.h>
#include <fmt/format.h>

#include <algorithm>
#include <string_view>

#include "backends/backend.hpp"
#include "cuda/launch.hpp"
#include "cuda/tuning.hpp"
#include "cuelbo/error.hpp"

namespace cuelbo::detail {
namespace {

namespace tuning = kernels::cuda;

constexpr int kOldestMajorVersion = 8;

void check(cudaError_t status, std::string_view action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would report this failure again
  throw Error(fmt::format("CUDA failed to {}: {} ({})", action, cudaGetErrorString(status),
                          cudaGetErrorName(status)));
}

int current_gpu() {
  int gpu = 0;
  check(cudaGetDevice(&gpu), "find the current device");
  return gpu;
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

class CudaBackend final : public Backend {
 public:
  CudaBackend(Precision precision, int gpu) : Backend(precision), gpu_(gpu) {
    const OnGpu guard(gpu_);
    check(cudaDeviceGetAttribute(&multiprocessors_, cudaDevAttrMultiProcessorCount, gpu_),
          "count multiprocessors");
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "create a stream");
  }
  ~CudaBackend() override { cudaStreamDestroy(stream_); }

  [[nodiscard]] Device device() const override { return Device::cuda; }

  Buffer allocate(std::size_t bytes) override {
    const OnGpu guard(gpu_);
    void* memory = nullptr;
    check(cudaMalloc(&memory, bytes), fmt::format("allocate {} bytes", bytes));
    return {memory, cudaFree};  // cudaFree waits for work that may still use the memory
  }

  Buffer share(std::span<const double> host) override {
    Buffer copy = allocate(host.size_bytes());
    upload(copy.get(), host.data(), host.size_bytes());
    return copy;
  }

  void upload(void* to, const void* from, std::size_t bytes) override {
    const OnGpu guard(gpu_);
    // Pageable memory is staged before the call returns, so the caller may reuse it.
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream_), "copy to the device");
  }

  void download(void* to, const void* from, std::size_t bytes) override {
    const OnGpu guard(gpu_);
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream_), "copy to the host");
    check(cudaStreamSynchronize(stream_), "run a kernel");
  }

  void zero(void* to, std::size_t bytes) override {
    const OnGpu guard(gpu_);
    check(cudaMemsetAsync(to, 0, bytes, stream_), "clear memory");
  }

  void run(const kernels::Stage& stage) override {
    const OnGpu guard(gpu_);
    check(single() ? kernels::cuda::launch<float>(stage, stream_)
                   : kernels::cuda::launch<double>(stage, stream_),
          "launch a kernel");
  }

  [[nodiscard]] Index chunk_draws(Index rows) const override {
    const Index draws = kernels::round_up(tuning::kChunkNumbers / rows + 1, tuning::kBlockThreads);
    return std::min(draws, tuning::kMaxChunkDraws);
  }

  [[nodiscard]] Index row_splits(Index rows, Index features, Index draws) const override {
    const int narrow_draws =
        tuning::kNarrowThreads *
        (single() ? tuning::kNarrowThreadDraws<float> : tuning::kNarrowThreadDraws<double>);
    const Index blocks = kernels::ceil_div(
        draws, features <= tuning::kNarrowFeatures ? narrow_draws : tuning::kTileColumns);
    const Index wanted = multiprocessors_ * tuning::kBlocksPerMultiprocessor / blocks;
    return std::max<Index>(std::min(wanted, rows / tuning::kMinSplitRows), 1);
  }

 private:
  int gpu_;
  int multiprocessors_ = 0;
  cudaStream_t stream_ = nullptr;
};

DeviceInfo describe_gpu(int gpu) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, gpu), "describe the device");
  const bool usable = properties.major >= kOldestMajorVersion;
  const std::string offers =
      fmt::format("{} multiprocessors, {} MiB", properties.multiProcessorCount,
                  properties.totalGlobalMem >> 20);
  return {Device::cuda, gpu, usable, properties.name,
          fmt::format("compute capability {}.{}, {}", properties.major, properties.minor,
                      usable ? offers : "but 8.0 or later is needed")};
}

}  // namespace

std::vector<DeviceInfo> describe_gpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess || count == 0) {
    cudaGetLastError();
    const char* reason =
        status == cudaErrorInsufficientDriver
            ? "the NVIDIA driver is missing, or older than this CUDA runtime"
            : cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status);
    return {{Device::cuda, -1, false, "no GPU", reason}};
  }
  std::vector<DeviceInfo> gpus;
  gpus.reserve(static_cast<std::size_t>(count));
  for (int gpu = 0; gpu < count; ++gpu) gpus.push_back(describe_gpu(gpu));
  return gpus;
}

std::unique_ptr<Backend> make_cuda_backend(Precision precision, int gpu) {
  const std::vector<DeviceInfo> gpus = describe_gpus();
  if (gpus.front().gpu < 0) throw Error("no usable GPU: " + gpus.front().detail);
  const auto chosen = static_cast<std::size_t>(gpu < 0 ? current_gpu() : gpu);
  if (chosen >= gpus.size()) {
    throw InputError(fmt::format("there is no GPU {}: {} found", gpu, gpus.size()));
  }
  if (!gpus[chosen].usable) {
    throw Error(fmt::format("no usable GPU: {} has {}", gpus[chosen].name, gpus[chosen].detail));
  }
  return std::make_unique<CudaBackend>(precision, gpus[chosen].gpu);
}

}  // namespace cuelbo::detail
