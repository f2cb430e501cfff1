// The CUDA kernels' entry points. Each enqueues work and returns the launch's status.
#pragma once

#include <cuda_runtime_api.h>

#include "stages/stage.hpp"

namespace cuelbo::kernels::cuda {

template <class Real>
cudaError_t launch(const Stage& stage, cudaStream_t stream);

template <class Real>
void launch_regression(const RegressionRows& stage, cudaStream_t stream);

}  // namespace cuelbo::kernels::cuda
