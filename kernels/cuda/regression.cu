// Chooses a regression kernel. Compiled once for each CUELBO_REAL, so the two build in parallel.
#include <optional>

#include "cuda/regression_narrow.cuh"
#include "cuda/regression_tensor.cuh"
#include "cuda/regression_wide.cuh"

namespace cuelbo::kernels::cuda {

template <class Real, class K, int Width = 8>
Launch plan_narrowest(const RegressionRows& s, const RegressionGrid& grid) {
  if constexpr (Width < kNarrowFeatures<Real>) {
    if (s.features > Width) return plan_narrowest<Real, K, 2 * Width>(s, grid);
  }
  return plan_narrow<Real, K, Width, kNarrowThreadDraws<Real>>(s, grid);
}

template <class Real>
Launch plan_regression(const RegressionRows& s, const Card& card) {
  const RegressionGrid grid = choose_grid<Real>(s.features, s.draws, card);
  std::optional<Launch> launch;
  s.kernel.visit([&](auto chosen) {
    using K = decltype(chosen);
    launch = grid.path == RegressionPath::narrow ? plan_narrowest<Real, K>(s, grid)
             : grid.path == RegressionPath::tensor
                 ? plan_tensor<Real, K, kTensorTileRows<Real>>(s, grid)
                 : plan_wide<Real, K>(s, grid);
  });
  return launch.value();
}

template Launch plan_regression<CUELBO_REAL>(const RegressionRows&, const Card&);

}  // namespace cuelbo::kernels::cuda
