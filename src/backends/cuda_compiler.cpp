#include "backends/cuda_compiler.hpp"

#include <dlfcn.h>
#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <bit>

#include "backends/cuda_calls.hpp"
#include "backends/cuda_source.hpp"
#include "cuda/tuning.hpp"
#include "traced/frame.hpp"

namespace cuelbo::detail {
namespace {

namespace tuning = kernels::cuda;

struct Header {
  const char* name;
  const char* text;
};

constexpr Header kKernelHeaders[] = {
#include "kernel_headers.inc"
};

/// NVRTC is 100 MB, so it is loaded only when a traced model meets a GPU.
template <class Function>
Function* nvrtc_function(const char* name) {
  const std::string file = fmt::format("libnvrtc.so.{}", CUDART_VERSION / 1000);
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* function = library == nullptr ? nullptr : dlsym(library, name);
  if (function == nullptr) {
    throw DeviceError(fmt::format("traced models need the CUDA toolkit's {} to run on a GPU: {}",
                                  file, dlerror()));
  }
  return reinterpret_cast<Function*>(function);
}
#define CUELBO_NVRTC(name) nvrtc_function<decltype(name)>(#name)

std::string compile_to_ptx(const std::string& source) {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const Header& header : kKernelHeaders) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  for (const char* name :
       {"cmath", "cstddef", "cstdint", "cstring", "limits", "type_traits", "utility"}) {
    names.push_back(name);
    texts.push_back("#include \"cuda/runtime_std.cuh\"\n");
  }

  nvrtcProgram program = nullptr;
  const auto require = [&](nvrtcResult status) {
    if (status == NVRTC_SUCCESS) return;
    std::size_t size = 0;
    CUELBO_NVRTC(nvrtcGetProgramLogSize)(program, &size);
    std::string log(size, '\0');
    CUELBO_NVRTC(nvrtcGetProgramLog)(program, log.data());
    throw DeviceError(fmt::format("NVRTC failed to compile a traced model: {}\n{}",
                                  CUELBO_NVRTC(nvrtcGetErrorString)(status), log.c_str()));
  };
  require(CUELBO_NVRTC(nvrtcCreateProgram)(&program, source.c_str(), "traced.cu",
                                           static_cast<int>(names.size()), texts.data(),
                                           names.data()));
  const std::shared_ptr<nvrtcProgram> owner(&program, CUELBO_NVRTC(nvrtcDestroyProgram));
  const std::array options{"-std=c++20", "-arch=compute_80", "-default-device"};
  require(CUELBO_NVRTC(nvrtcCompileProgram)(program, options.size(), options.data()));
  std::size_t size = 0;
  require(CUELBO_NVRTC(nvrtcGetPTXSize)(program, &size));
  std::string ptx(size, '\0');
  require(CUELBO_NVRTC(nvrtcGetPTX)(program, ptx.data()));
  return ptx;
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
    if (libraries_.size() == kMostKept) libraries_.clear();
    cudaLibrary_t library = nullptr;
    check(cudaLibraryLoadData(&library, compile_to_ptx(source).c_str(), nullptr, nullptr, 0,
                              nullptr, nullptr, 0),
          "load a traced model");
    libraries_[source] = {library, [queue](cudaLibrary_t loaded) {
                            queue->settle();
                            queue->forget_graphs();
                            cudaLibraryUnload(loaded);
                          }};
  }
  return std::make_unique<Compiled>(libraries_.at(source), program, warps, queue);
}

}  // namespace cuelbo::detail
