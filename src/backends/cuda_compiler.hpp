#pragma once

#include <cuda_runtime_api.h>

#include <map>
#include <string>

#include "backends/backend.hpp"

namespace cuelbo::detail {

struct Queue {
  int gpu = 0;
  Index multiprocessors = 0;
  cudaStream_t stream = nullptr;
};

/// Compiles traced programs with NVRTC, and keeps the kernels for models of the same shape.
class CudaCompiler {
 public:
  std::unique_ptr<Executable> load(const kernels::Program& program, bool single_precision,
                                   const Queue& queue);

 private:
  std::map<std::string, std::shared_ptr<CUlib_st>> libraries_;
};

}  // namespace cuelbo::detail
