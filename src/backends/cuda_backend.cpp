#include <cuda_runtime_api.h>
#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <string_view>

#include "backends/backend.hpp"
#include "backends/cuda_calls.hpp"
#include "backends/cuda_compiler.hpp"
#include "cuda/launch.hpp"
#include "cuda/tuning.hpp"
#include "cuelbo/error.hpp"

namespace cuelbo::detail {
namespace {

namespace tuning = kernels::cuda;

constexpr int kOldestMajorVersion = 8;

class CudaBackend final : public Backend {
 public:
  CudaBackend(const ContextOptions& options, int gpu)
      : Backend(options.precision),
        gpu_(gpu),
        allocator_(options.allocator),

        stream_(static_cast<cudaStream_t>(options.stream)) {
    const OnGpu guard(gpu_);
    check(cudaDeviceGetAttribute(&multiprocessors_, cudaDevAttrMultiProcessorCount, gpu_),
          "count multiprocessors");
    if (stream_ != nullptr) return;
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "create a stream");
    own_stream_.reset(stream_, cudaStreamDestroy);
  }

  [[nodiscard]] Device device() const override { return Device::cuda; }

  Buffer allocate(std::size_t bytes) override {
    const OnGpu guard(gpu_);
    if (allocator_.allocate) {
      return borrow(allocator_, bytes, [stream = stream_] { cudaStreamSynchronize(stream); });
    }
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
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    check(cudaStreamIsCapturing(stream_, &capture), "query the stream");
    // Pageable memory is staged before the call returns, so the caller may reuse it.
    check(capture == cudaStreamCaptureStatusNone
              ? cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream_)
              : kernels::cuda::launch_copy(to, from, bytes, stream_),
          "copy to the device");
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

  std::unique_ptr<Executable> load(const kernels::Program& program) override {
    return compiler_.load(program, single(), {gpu_, multiprocessors_, stream_});
  }

  [[nodiscard]] Index crews() const override {
    return multiprocessors_ * tuning::kSweepWarpsPerMultiprocessor;
  }

  void sweep(const kernels::SweepBatch& batch) override {
    const OnGpu guard(gpu_);
    check(kernels::cuda::launch_sweep(batch, stream_), "launch a sweep");
  }

  std::vector<std::int32_t> rank(std::span<const double> keys) override {
    const OnGpu guard(gpu_);
    std::vector<std::int32_t> order(keys.size());
    std::iota(order.begin(), order.end(), 0);
    const std::size_t order_bytes = order.size() * sizeof order[0];
    const Buffer both = allocate(2 * (keys.size_bytes() + order_bytes));
    auto* own_keys = static_cast<double*>(both.get());
    auto* positions = reinterpret_cast<std::int32_t*>(own_keys + 2 * keys.size());
    upload(own_keys, keys.data(), keys.size_bytes());
    upload(positions, order.data(), order_bytes);
    std::size_t bytes = 0;
    const auto sort = [&](void* scratch) {
      check(kernels::cuda::launch_sort(scratch, bytes, own_keys, positions,
                                       static_cast<int>(keys.size()), stream_),
            "sort");
    };
    sort(nullptr);
    const Buffer scratch = allocate(bytes);
    sort(scratch.get());
    download(order.data(), positions + order.size(), order_bytes);
    return order;
  }

  [[nodiscard]] void* stream() const override { return stream_; }

  void lend(const std::function<void()>& work) override {
    const OnGpu guard(gpu_);
    work();
    check(cudaGetLastError(), "launch a callback's work");
  }

  void require_reachable(const void* memory, std::string_view name) const override {
    const OnGpu guard(gpu_);
    cudaPointerAttributes found{};
    check(cudaPointerGetAttributes(&found, memory), "describe a pointer");
    if (found.type == cudaMemoryTypeUnregistered ||
        (found.type == cudaMemoryTypeDevice && found.device != gpu_)) {
      throw InputError(fmt::format("{} must be in memory that GPU {} can reach", name, gpu_));
    }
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
  Allocator allocator_;
  std::shared_ptr<CUstream_st> own_stream_;
  cudaStream_t stream_;
  int multiprocessors_ = 0;
  CudaCompiler compiler_;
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

std::unique_ptr<Backend> make_cuda_backend(const ContextOptions& options) {
  const int gpu = options.gpu;
  const std::vector<DeviceInfo> gpus = describe_gpus();
  if (gpus.front().gpu < 0) throw Error("no usable GPU: " + gpus.front().detail);
  const auto chosen = static_cast<std::size_t>(gpu < 0 ? current_gpu() : gpu);
  if (chosen >= gpus.size()) {
    throw InputError(fmt::format("there is no GPU {}: {} found", gpu, gpus.size()));
  }
  if (!gpus[chosen].usable) {
    throw Error(fmt::format("no usable GPU: {} has {}", gpus[chosen].name, gpus[chosen].detail));
  }
  return std::make_unique<CudaBackend>(options, gpus[chosen].gpu);
}

}  // namespace cuelbo::detail
