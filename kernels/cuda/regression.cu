// Chooses a regression kernel. Compiled once for each CUELBO_REAL, so the two build in parallel.
#include "cuda/launch.hpp"
#include "cuda/regression_narrow.cuh"
#include "cuda/regression_wide.cuh"

namespace cuelbo::kernels::cuda {

template <class Real, class L, int Width>
void launch_narrow(const RegressionRows& s, cudaStream_t stream) {
  const dim3 grid(blocks_for(s.draws, Index{kNarrowThreads} * kNarrowThreadDraws<Real>),
                  blocks_for(s.sums.splits, 1));
  if (s.sums.has_gradient()) {
    narrow_regression_kernel<Real, L, Width, true><<<grid, kNarrowThreads, 0, stream>>>(s);
  } else {
    narrow_regression_kernel<Real, L, Width, false><<<grid, kNarrowThreads, 0, stream>>>(s);
  }
}

template <class Real>
void launch_regression(const RegressionRows& s, cudaStream_t stream) {
  s.likelihood.visit([&](auto chosen) {
    using L = decltype(chosen);
    if (s.features <= 8) {
      launch_narrow<Real, L, 8>(s, stream);
    } else if (s.features <= 16) {
      launch_narrow<Real, L, 16>(s, stream);
    } else if (s.features <= kNarrowFeatures) {
      launch_narrow<Real, L, kNarrowFeatures>(s, stream);
    } else {
      const dim3 grid(blocks_for(s.draws, kTileColumns), blocks_for(s.sums.splits, 1));
      wide_regression_kernel<Real, L><<<grid, kBlockThreads, 0, stream>>>(s);
    }
  });
}

template void launch_regression<CUELBO_REAL>(const RegressionRows&, cudaStream_t);

}  // namespace cuelbo::kernels::cuda
