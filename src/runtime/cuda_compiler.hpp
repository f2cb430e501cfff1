#pragma once

#include <cuda_runtime_api.h>

#include <map>
#include <string>

#include "runtime/backend.hpp"
#include "runtime/cuda_queue.hpp"

namespace cuelbo::detail {

/// Compiles traced programs with NVRTC, and keeps the kernels for models of the same shape.
class CudaCompiler {
 public:
  std::unique_ptr<Executable> load(const kernels::Program& program, bool single_precision,
                                   const std::shared_ptr<CudaQueue>& queue);
  void run_together(const std::string& source, const kernels::FrameList& frames,
                    const std::shared_ptr<CudaQueue>& queue);

 private:
  const std::shared_ptr<CUlib_st>& library_for(const std::string& source,
                                               const std::shared_ptr<CudaQueue>& queue);

  std::map<std::string, std::shared_ptr<CUlib_st>> libraries_;
};

}  // namespace cuelbo::detail
