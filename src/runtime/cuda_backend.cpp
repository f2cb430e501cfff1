#include "runtime/cuda_backend.hpp"

#include <cuda_runtime_api.h>
#include <fmt/format.h>
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <numeric>
#include <string_view>
#include <utility>

#include "cuda/regression_grid.hpp"
#include "cuelbo/error.hpp"
#include "runtime/cuda_calls.hpp"
#include "runtime/cuda_compiler.hpp"
#include "runtime/cuda_source.hpp"

namespace cuelbo::detail {
namespace {

namespace tuning = kernels::cuda;

class CudaBackend final : public CountingBackend {
 public:
  CudaBackend(const ContextOptions& options, int gpu, int graph_repeats)
      : CountingBackend(options.precision),
        gpu_(gpu),
        allocator_(options.allocator),
        queue_(new CudaQueue(gpu, static_cast<cudaStream_t>(options.stream), graph_repeats),
               deleter_on(gpu, std::default_delete<CudaQueue>())) {}

  [[nodiscard]] Device device() const override { return Device::cuda; }
  [[nodiscard]] std::string hardware() const override { return properties_of(gpu_).name; }
  [[nodiscard]] int gpu() const override { return gpu_; }
  GpuActivity take_activity() override { return std::exchange(queue_->activity(), {}); }

  [[nodiscard]] std::size_t free_bytes() const override {
    const OnGpu guard(gpu_);
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "find the free memory");
    return free;
  }

  Buffer allocate(std::size_t bytes) override {
    const OnGpu guard(gpu_);
    if (allocator_.allocate) {
      return {borrow(allocator_, bytes),
              deleter_on(gpu_, [queue = queue_, release = allocator_.release, bytes](void* used) {
                queue->settle();
                release(used, bytes);
              })};
    }
    void* memory = nullptr;
    check(cudaMalloc(&memory, bytes), fmt::format("allocate {} bytes", bytes));
    return {memory, deleter_on(gpu_, [queue = queue_](void* used) {
              queue->settle();
              cudaFree(used);
            })};
  }

  Buffer share(std::span<const double> host) override {
    Buffer copy = allocate(host.size_bytes());
    upload(copy.get(), host.data(), host.size_bytes());
    return copy;
  }

  void upload(void* to, const void* from, std::size_t bytes) override {
    queue_->upload(to, from, bytes);
  }
  void download(void* to, const void* from, std::size_t bytes) override {
    queue_->download(to, from, bytes);
  }
  void expect(const void* from, std::size_t bytes) override { queue_->expect(from, bytes); }
  void zero(void* to, std::size_t bytes) override { queue_->zero(to, bytes); }

  void run(const kernels::Stage& stage) override {
    queue_->launch(single() ? tuning::plan_stage<float>(stage, queue_->card())
                            : tuning::plan_stage<double>(stage, queue_->card()));
  }

  void run_latent(const kernels::LatentStage& stage) override {
    queue_->launch(tuning::plan_latent(stage));
  }

  void run_neural(const kernels::NeuralStage& stage) override {
    queue_->launch(tuning::plan_neural(stage, single()));
  }

  std::unique_ptr<Executable> load(const kernels::Program& program) override {
    return compiler_.load(program, single(), queue_);
  }
  [[nodiscard]] std::optional<ProgramShape> shape_of(
      const kernels::Program& program) const override {
    return generate_shape(program);
  }
  void run_together(const std::string& source, const kernels::FrameList& frames) override {
    compiler_.run_together(source, frames, queue_);
  }

  [[nodiscard]] Index concurrency() const override {
    return queue_->card().multiprocessors * tuning::kSweepWarpsPerMultiprocessor;
  }

  void sweep(const kernels::SweepBatch& batch) override {
    const Range range(*this, "cuelbo sweep batch");
    const OnGpu guard(gpu_);
    check(kernels::cuda::launch_sweep(batch, queue_->flushed()), "launch a sweep");
    ++queue_->activity().launches;
    queue_->activity().add_grid(
        kernels::ceil_div(batch.warps * tuning::kWarp, tuning::kSweepThreads),
        tuning::kSweepThreads);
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
                                       static_cast<int>(keys.size()), queue_->flushed()),
            "sort");
    };
    sort(nullptr);
    const Buffer scratch = allocate(bytes);
    sort(scratch.get());
    ++queue_->activity().launches;
    download(order.data(), positions + order.size(), order_bytes);
    return order;
  }

  [[nodiscard]] void* stream() const override { return queue_->stream(); }

  void without_waiting(const std::function<void()>& work) override {
    const OnGpu guard(gpu_);
    queue_->without_waiting(work);
  }

  void lend(const std::function<void()>& work) override {
    const OnGpu guard(gpu_);
    queue_->flushed();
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
    const tuning::Card& card = queue_->card();
    const auto choose = single() ? tuning::choose_grid<float> : tuning::choose_grid<double>;
    return choose(features, draws, card).splits(rows, draws, card);
  }

 private:
  void enter(const char* name, bool holds) override {
    nvtxRangePushA(name);
    if (holds) queue_->hold();
  }
  void leave(bool holds) noexcept override {
    if (holds) queue_->release();
    nvtxRangePop();
  }

  int gpu_;
  Allocator allocator_;
  std::shared_ptr<CudaQueue> queue_;
  CudaCompiler compiler_;
};

}  // namespace

std::unique_ptr<Backend> start_cuda_backend(const ContextOptions& options, int gpu,
                                            std::optional<int> graph_repeats) {
  const OnGpu guard(gpu);
  // Now, so that a card that is busy, full or built for wrongly shows before any work does.
  check(cudaInitDevice(gpu, 0, 0), "start the device");
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, tuning::plan_transfers({}).kernel), "load the kernels");
  return std::make_unique<CudaBackend>(options, gpu,
                                       graph_repeats.value_or(tuning::kGraphAfterRepeats));
}

}  // namespace cuelbo::detail
