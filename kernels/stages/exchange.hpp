// Between batches and the arrays of a user's callback, which hold doubles, one draw after another.
#pragma once

#include "stages/batch.hpp"

namespace cuelbo::kernels {

struct Exchange : DrawStage {
  static constexpr bool kInDouble = true;

  double* log_densities = nullptr;
  double* gradients = nullptr;  ///< Optional.
};

/// Sets z. The outputs become NaN, so that any which the callback leaves unset is reported.
struct ExportDraws : Exchange {
  const double* centre = nullptr;
  Batch deviation;
  double* z = nullptr;

  template <class V, class Real>
  CUELBO_INLINE void at(Index first) const {
    for (Index draw = first; draw < at_most(first + kLanes<V>, draws); ++draw) {
      log_densities[draw] = kNotANumber;
      for (Index row = 0; row < rows; ++row) {
        z[draw * rows + row] = centre[row] + deviation.get<Real>(row, draw);
        if (gradients != nullptr) gradients[draw * rows + row] = kNotANumber;
      }
    }
  }
};

struct ImportDensities : Exchange {
  double* log_weights = nullptr;
  Batch gradient;

  template <class V, class Real>
  CUELBO_INLINE void at(Index first) const {
    for (Index draw = first; draw < at_most(first + kLanes<V>, draws); ++draw) {
      log_weights[draw] += log_densities[draw];
      for (Index row = 0; gradients != nullptr && row < rows; ++row) {
        gradient.set(row, draw, static_cast<Real>(gradients[draw * rows + row]));
      }
    }
  }
};

}  // namespace cuelbo::kernels
