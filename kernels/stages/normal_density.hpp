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
    raise<V>(log_weights + draw, constant);
    add_rows_to<V>(log_weights + draw, 0, rows, [&](Index row) {
      const V d = deviation.get<V>(row, draw);
      const Real at_centre = slope.as<Real>()[row];
      const V pull = d * precision.as<Real>()[row];
      if (gradient) gradient.set(row, draw, at_centre - pull);
      return d * (at_centre - pull * Real(0.5));
    });
  }
};

}  // namespace cuelbo::kernels
