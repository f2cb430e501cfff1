// The CUDA kernels' entry points. Each enqueues work and returns the launch's status.
#pragma once

#include <cuda_runtime_api.h>

#include "stages/stage.hpp"
#include "sweep/batch.hpp"

namespace cuelbo::kernels::cuda {

template <class Real>
cudaError_t launch(const Stage& stage, cudaStream_t stream);

/// Copies host bytes as kernel arguments. A captured graph keeps those, whereas a captured
/// cudaMemcpyAsync would read the host's memory again at each replay.
cudaError_t launch_copy(void* to, const void* from, std::size_t bytes, cudaStream_t stream);

template <class Real>
void launch_regression(const RegressionRows& stage, cudaStream_t stream);

cudaError_t launch_sweep(const SweepBatch& batch, cudaStream_t stream);

/// A stable sort, largest key first, from the first half of each array to its second half. With no
/// scratch, it only says how much is needed.
cudaError_t launch_sort(void* scratch, std::size_t& scratch_bytes, double* keys,
                        std::int32_t* values, int count, cudaStream_t stream);

}  // namespace cuelbo::kernels::cuda
