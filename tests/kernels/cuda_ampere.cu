// Built as PTX for sm_80 alone, so that its tensor instructions run on any later card too.
#include <cuda_runtime_api.h>

#include "cuda/tensor_cores.cuh"
#include "kernels/cuda_ampere.hpp"

namespace cuelbo::test {
namespace {

__global__ void multiply_kernel(TileProduct* p) {
  using Sum = kernels::cuda::TensorSum<double>;
  const unsigned g = threadIdx.x / 4;
  const unsigned t = threadIdx.x % 4;
  Sum sum;
  sum.add(Sum::Left(p->left[g][t], p->left[g + 8][t], p->left[g][t + 4], p->left[g + 8][t + 4]),
          p->right[t][g], p->right[t + 4][g]);
  for (int i = 0; i < 4; ++i) p->result[g + i / 2 * 8][2 * t + i % 2] = sum[i];
#ifdef __CUDA_ARCH__
  p->architecture = __CUDA_ARCH__;
#endif
}

}  // namespace

bool multiply_as_ampere(TileProduct& product) {
  TileProduct* own = nullptr;
  cudaMalloc(&own, sizeof product);
  cudaMemcpy(own, &product, sizeof product, cudaMemcpyHostToDevice);
  multiply_kernel<<<1, 32>>>(own);
  cudaMemcpy(&product, own, sizeof product, cudaMemcpyDeviceToHost);
  cudaFree(own);
  return cudaGetLastError() == cudaSuccess;
}

}  // namespace cuelbo::test
