// Chooses a regression kernel. Compiled once for each CUELBO_REAL, so the two build in parallel.
#include <optional>

#include "cuda/regression_narrow.cuh"
#include "cuda/regression_tensor.cuh"
#include "cuda/regression_wide.cuh"

namespace cuelbo::kernels::cuda {

template <class Real, class L, int Width = 8>
Launch plan_narrowest(const RegressionRows& s, const RegressionGrid& grid) {
  if constexpr (Width < kNarrowFeatures<Real>) {
    if (s.features > Width) return plan_narrowest<Real, L, 2 * Width>(s, grid);
  }
  return plan_narrow<Real, L, Width, kNarrowThreadDraws<Real>>(s, grid);
}

template <class Real>
Launch plan_regression(const RegressionRows& s, const Card& card) {
  const RegressionGrid grid = choose_grid<Real>(s.features, s.draws, card);
  std::optional<Launch> launch;
  s.likelihood.visit([&](auto chosen) {
    using L = decltype(chosen);
    launch = grid.path == RegressionPath::narrow ? plan_narrowest<Real, L>(s, grid)
             : grid.path == RegressionPath::tensor
                 ? plan_tensor<Real, L, kTensorTileRows<Real>>(s, grid)
                 : plan_wide<Real, L>(s, grid);
  });
  return launch.value();
}

template Launch plan_regression<CUELBO_REAL>(const RegressionRows&, const Card&);

}  // namespace cuelbo::kernels::cuda
