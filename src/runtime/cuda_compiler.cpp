#include "runtime/cuda_compiler.hpp"

#include <algorithm>
#include <bit>

#include "cuda/tuning.hpp"
#include "runtime/cuda_calls.hpp"
#include "runtime/cuda_nvrtc.hpp"
#include "runtime/cuda_source.hpp"
#include "traced/frame.hpp"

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

Index choose_warps(const kernels::Program& program) {
  const Index longest = std::ranges::max(program.loops, {}, &kernels::Loop::count).count;
  const Index wanted =
      std::min(longest / tuning::kTracedWarpRows, tuning::kTracedAdjointRows / program.rows);
  return static_cast<Index>(
      std::bit_floor(static_cast<std::size_t>(std::clamp<Index>(wanted, 1, tuning::kTracedWarps))));
}

class Compiled final : public Executable {
 public:
  Compiled(std::shared_ptr<CUlib_st> library, const kernels::Program& program, Index warps,
           std::shared_ptr<CudaQueue> queue)
      : library_(std::move(library)),
        queue_(std::move(queue)),
        warps_(warps),
        slab_bytes_(tuning::traced_slab_doubles(program.rows, warps, program.differentiates) *
                    Index{sizeof(double)}) {
    check(cudaLibraryGetKernel(&kernel_, library_.get(), kTracedKernel),
          "find a traced model's kernel");
  }

  [[nodiscard]] Index scratch_bytes(Index capacity) const override {
    return blocks(capacity) * slab_bytes_;
  }

  void run(const kernels::Frame& frame) const override {
    queue_->launch({static_cast<const void*>(kernel_), static_cast<unsigned>(blocks(frame.draws)),
                    warps_ * tuning::kWarp, frame});
  }

 private:
  [[nodiscard]] Index blocks(Index draws) const {
    const Index resident = queue_->card().multiprocessors * tuning::kTracedResidentWarps / warps_;
    return std::min({kernels::ceil_div(draws, tuning::kWarp), resident,
                     tuning::kTracedScratchBytes / slab_bytes_ + 1});
  }

  std::shared_ptr<CUlib_st> library_;
  std::shared_ptr<CudaQueue> queue_;
  Index warps_;
  Index slab_bytes_;
  cudaKernel_t kernel_ = nullptr;
};

}  // namespace

std::unique_ptr<Executable> CudaCompiler::load(const kernels::Program& program,
                                               bool single_precision,
                                               const std::shared_ptr<CudaQueue>& queue) {
  constexpr std::size_t kMostKept = 64;
  const OnGpu guard(queue->gpu());
  const Index warps = choose_warps(program);
  const std::string source = generate_kernel(program, single_precision, warps);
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
  return std::make_unique<Compiled>(libraries_.at(source), program, warps, queue);
}

}  // namespace cuelbo::detail
