// The way to the CUDA back end. It is a module of its own, opened on first use, so that the library
// loads where there is no CUDA runtime and a job for the CPU never touches one.
#pragma once

#include "runtime/backend.hpp"
#include "runtime/cost_model.hpp"

namespace cuelbo::detail {

struct Gpu {
  DeviceInfo info;
  GpuSpeed speed{};
};

/// What the module offers. Each function throws a DeviceError that names the cause.
struct CudaModule {
  /// At least one. It starts none of them.
  std::vector<Gpu> (*gpus)();
  int (*current_gpu)();
  /// `graph_repeats` stands in for the tuning file's.
  std::unique_ptr<Backend> (*start)(const ContextOptions& options, int gpu,
                                    std::optional<int> graph_repeats);
  void (*copy_and_wait)(int gpu, void* stream, std::span<const double> values, double* to);
};

inline constexpr const char* kCudaModuleSymbol = "cuelbo_cuda_module";

/// Throws a DeviceError if it cannot be opened, or was opened before this process was forked.
const CudaModule& cuda_module();

/// Each GPU, or one unusable entry that says why there is none.
std::vector<DeviceInfo> describe_gpus();

DeviceError no_usable_gpu(std::string_view cause);
/// At least one, though none need be usable. It starts none of them.
std::vector<Gpu> list_gpus();
/// Refuses a number that is not in the list.
const Gpu& numbered_gpu(const std::vector<Gpu>& all, int gpu);

/// Throws a DeviceError if the GPU cannot be used.
std::unique_ptr<Backend> make_cuda_backend(const ContextOptions& options,
                                           const Gpu& gpu = list_gpus().front(),
                                           std::optional<int> graph_repeats = {});

/// What starting a back end should cost now. It never touches CUDA.
double gpu_start_seconds();

}  // namespace cuelbo::detail
