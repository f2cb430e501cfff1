#pragma once

#include "stages/batch.hpp"

namespace cuelbo::kernels {

/// Adds the log density of independent normals to the log weights, and starts the gradient at that
/// density's. It is expanded about q's centre, whose own share the host adds in double:
///
///   constant + sum over rows of deviation * (slope - precision * deviation / 2)
struct NormalDensity : DrawStage {
  Batch deviation;
  Reals slope;
  Reals precision;
  double constant = 0;
  double* log_weights = nullptr;
  Batch gradient;  ///< Optional, and may be the same batch as `deviation`.

  template <class V>
  CUELBO_INLINE void at(Index draw) const {
    using Real = ScalarOf<V>;
    auto sum = splat<Like<double, V>>(constant);
    for (Index row = 0; row < rows; ++row) {
      const V d = deviation.get<V>(row, draw);
      const Real at_centre = slope.as<Real>()[row];
      const V pull = d * precision.as<Real>()[row];
      sum += convert<double>(d * (at_centre - pull * Real(0.5)));
      if (gradient) gradient.set(row, draw, at_centre - pull);
    }
    add_to(log_weights + draw, sum);
  }
};

}  // namespace cuelbo::kernels
