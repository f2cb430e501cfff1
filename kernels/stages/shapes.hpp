#pragma once

#include "math/elementary.hpp"
#include "stages/batch.hpp"

namespace cuelbo::kernels {

enum class Shape { two_modes, banana };

/// Adds what turns a standard normal target into one with two modes, or a banana.
struct Reshape : DrawStage {
  Shape shape = Shape::banana;
  double size = 0;  ///< Half the distance between the modes, or the bend.
  double centre[2] = {};
  Batch deviation;
  double* log_weights = nullptr;
  Batch gradient;  ///< Optional.

  template <class V>
  CUELBO_INLINE void at(Index draw) const {
    const auto z = [&](int row) { return deviation.get<V>(row, draw) + splat<V>(centre[row]); };
    const auto add_slope = [&](int row, V slope) {
      if (gradient) gradient.set(row, draw, gradient.get<V>(row, draw) + slope);
    };
    const V c = splat<V>(size);
    const V half = splat<V>(0.5);
    if (shape == Shape::banana) {
      const V curve = c * (z(0) * z(0) - 1);
      add_to(log_weights + draw, curve * (z(1) - half * curve));
      add_slope(0, 2 * c * z(0) * (z(1) - curve));
      add_slope(1, curve);
    } else {
      const V upper = c * z(0) + splat<V>(log(0.7));
      const V lower = splat<V>(log(0.3)) - c * z(0);
      const V odds = decay(abs(upper - lower));
      add_to(log_weights + draw, at_least(upper, lower) + log1p(odds) - half * c * c);
      add_slope(0, (upper > lower ? c : -c) * (1 - odds) / (1 + odds));
    }
  }
};

}  // namespace cuelbo::kernels
