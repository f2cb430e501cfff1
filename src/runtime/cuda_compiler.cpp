#include "runtime/cuda_compiler.hpp"

#include <algorithm>

#include "cuda/traced_grid.hpp"
#include "runtime/cuda_calls.hpp"
#include "runtime/cuda_nvrtc.hpp"
#include "runtime/cuda_source.hpp"

// These came with CUDA 12.8. Another library, such as PyTorch, may have loaded an older runtime of
// the same name, and the built-in models should still run on that.
#pragma weak cudaLibraryGetKernel
#pragma weak cudaLibraryLoadData
#pragma weak cudaLibraryUnload

namespace cuelbo::detail {
namespace {

namespace tuning = kernels::cuda;

void require_libraries() {
  constexpr int kFirstWithLibraries = 12080;
  int version = 0;
  check(cudaRuntimeGetVersion(&version), "find the runtime's version");
  if (version >= kFirstWithLibraries) return;
  throw DeviceError(fmt::format(
      "traced models need CUDA 12.8 or later on a GPU, but this process has loaded the runtime of "
      "{}.{}; update the package that brought it, such as PyTorch",
      version / 1000, version % 1000 / 10));
}

const void* find_kernel(cudaLibrary_t library, const char* name) {
  cudaKernel_t kernel = nullptr;
  check(cudaLibraryGetKernel(&kernel, library, name), "find a traced model's kernel");
  return kernel;
}

class Compiled final : public Executable {
 public:
  Compiled(std::shared_ptr<CUlib_st> library, const kernels::Program& program,
           std::shared_ptr<CudaQueue> queue)
      : library_(std::move(library)),
        queue_(std::move(queue)),
        grid_(program),
        differentiates_(program.differentiates),
        slab_bytes_(tuning::traced_slab_doubles(tuning::TracedGrid::rows_of(program), grid_.warps(),
                                                differentiates_) *
                    Index{sizeof(double)}),
        most_blocks_(
            std::min(queue_->card().multiprocessors * tuning::kTracedResidentWarps / grid_.warps(),
                     tuning::kTracedScratchBytes / slab_bytes_ + 1)),
        kernel_(find_kernel(library_.get(), kTracedKernel)),
        splits_kernel_(find_kernel(library_.get(), kTracedSplitsKernel)) {}

  [[nodiscard]] Index scratch_bytes(Index capacity) const override {
    return std::min(draw_blocks(capacity) * grid_.most_splits(), most_blocks_) * slab_bytes_;
  }

  void run(const kernels::Frame& frame) const override {
    const Index blocks = draw_blocks(frame.draws);
    kernels::Frame own = frame;
    own.splits = std::min(most_blocks_ / blocks, grid_.most_splits(frame));
    const auto launch = [&](const void* kernel, Index x, Index y) {
      queue_->launch({kernel, dim3(static_cast<unsigned>(x), static_cast<unsigned>(y)),
                      grid_.warps() * tuning::kWarp, own});
    };
    launch(kernel_, blocks, own.splits);
    if (own.splits > 1) launch(splits_kernel_, 1 + (differentiates_ ? frame.inputs : 0), blocks);
  }

 private:
  [[nodiscard]] Index draw_blocks(Index draws) const {
    return std::min(kernels::ceil_div(draws, tuning::kWarp), most_blocks_);
  }

  std::shared_ptr<CUlib_st> library_;
  std::shared_ptr<CudaQueue> queue_;
  tuning::TracedGrid grid_;
  bool differentiates_;
  Index slab_bytes_;
  Index most_blocks_;
  const void* kernel_;
  const void* splits_kernel_;
};

}  // namespace

const std::shared_ptr<CUlib_st>& CudaCompiler::library_for(
    const std::string& source, const std::shared_ptr<CudaQueue>& queue) {
  constexpr std::size_t kMostKept = 64;
  if (!libraries_.contains(source)) {
    require_libraries();
    if (libraries_.size() == kMostKept) libraries_.clear();
    cudaLibrary_t library = nullptr;
    check(cudaLibraryLoadData(&library, compile_for(queue->gpu(), source).c_str(), nullptr, nullptr,
                              0, nullptr, nullptr, 0),
          "load a traced model");
    libraries_[source] = {library, deleter_on(queue->gpu(), [queue](cudaLibrary_t loaded) {
                            queue->settle();
                            queue->forget_graphs();
                            cudaLibraryUnload(loaded);
                          })};
  }
  return libraries_.at(source);
}

std::unique_ptr<Executable> CudaCompiler::load(const kernels::Program& program,
                                               bool single_precision,
                                               const std::shared_ptr<CudaQueue>& queue) {
  const OnGpu guard(queue->gpu());
  return std::make_unique<Compiled>(library_for(generate_kernels(program, single_precision), queue),
                                    program, queue);
}

void CudaCompiler::run_together(const std::string& source, const kernels::FrameList& frames,
                                const std::shared_ptr<CudaQueue>& queue) {
  const OnGpu guard(queue->gpu());
  queue->launch({find_kernel(library_for(source, queue).get(), kTracedKernel),
                 dim3(static_cast<unsigned>(frames.blocks)), tuning::kWarp, frames});
}

}  // namespace cuelbo::detail
