#pragma once

#include "runtime/backend.hpp"

namespace cuelbo::detail {

/// Starts the GPU. Throws a DeviceError if it is busy or full, or cannot run the kernels.
std::unique_ptr<Backend> start_cuda_backend(const ContextOptions& options, int gpu,
                                            std::optional<int> graph_repeats);

}  // namespace cuelbo::detail
