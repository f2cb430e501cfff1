// One autoregressive layer of a normalising flow. With j running over the coordinates before i,
//
//   y_i = (x_i + skew_i hump(x_i)) exp(sum stretch_ij ramp(x_j)) + sum bend_ij bowl(x_j)
//
// It is the identity when its parameters are 0, and grows at most linearly. hump and bowl have mean
// near 0 for a standard normal x, so they leave the location alone.
#pragma once

#include "math/elementary.hpp"
#include "stages/batch.hpp"
#include "stages/weights.hpp"

namespace cuelbo::kernels {

template <class V>
struct FlowFeatures {
  V hump;  ///< Its slope is the ramp.
  V ramp;
  V ramp_slope;
  V bowl;  ///< Near x^2 / 2, out to about 4.
  V bowl_slope;

  CUELBO_INLINE explicit FlowFeatures(V x) {
    const V near = sqrt(x * x + 1);
    const V far = sqrt(x * x + 16);
    hump = near - splat<V>(1.355);
    ramp = x / near;
    ramp_slope = 1 / (near * near * near);
    bowl = 4 * x * x / (far + 4) - splat<V>(0.479);
    bowl_slope = 4 * x / far;
  }
};

struct FlowLayer : DrawStage {
  /// rows x rows, by position in the layer's order: the skews, in (-1, 1), on the diagonal, bend_ij
  /// at (i, j) and stretch_ij at (j, i).
  Reals matrix;
  bool reversed = false;  ///< Whether the order runs from the last coordinate to the first.
  Batch x;
  /// By position, kept for the way back.
  Batch ramps;
  Batch bowls;
  Batch factors;  ///< The exponentials,
  Batch scaled;   ///< and the first term of y.

  [[nodiscard]] CUELBO_INLINE Index coordinate(Index position) const {
    return reversed ? rows - 1 - position : position;
  }
  template <class V>
  [[nodiscard]] CUELBO_INLINE ScalarOf<V> entry(Index i, Index j) const {
    return matrix.as<ScalarOf<V>>()[i * rows + j];
  }

  /// Position j's part of J^T v from later positions, plus `volume` times its part of the gradient
  /// of log det J.
  template <class V>
  [[nodiscard]] CUELBO_INLINE V coupling(Index j, const FlowFeatures<V>& f, const Batch& v,
                                         V volume, Index draw) const {
    V bent{};
    V stretched = volume * entry<V>(j, j) / (entry<V>(j, j) * f.ramp + 1);
    for (Index i = j + 1; i < rows; ++i) {
      const V later = v.get<V>(coordinate(i), draw);
      bent += entry<V>(i, j) * later;
      stretched += entry<V>(j, i) * (later * scaled.get<V>(i, draw) + volume);
    }
    return bent * f.bowl_slope + stretched * f.ramp_slope;
  }

  template <class V>
  [[nodiscard]] CUELBO_INLINE V own_slope(Index j, const FlowFeatures<V>& f, Index draw) const {
    return (entry<V>(j, j) * f.ramp + 1) * factors.get<V>(j, draw);
  }
};

/// Sets y, adds log det J to the log weights, and carries the pull from x to y in place.
struct FlowForward : FlowLayer {
  Batch y;
  double* log_weights = nullptr;
  Batch pull;  ///< Optional.

  template <class V>
  CUELBO_INLINE void at(Index draw) const {
    add_rows_to<V>(log_weights + draw, 0, rows, [&](Index i) {
      V shift{};
      V log_factor{};
      for (Index j = 0; j < i; ++j) {
        shift += entry<V>(i, j) * bowls.get<V>(j, draw);
        log_factor += entry<V>(j, i) * ramps.get<V>(j, draw);
      }
      const V own = x.get<V>(coordinate(i), draw);
      const FlowFeatures<V> f(own);
      const V factor = exp(log_factor);
      const V first_term = (own + entry<V>(i, i) * f.hump) * factor;
      ramps.set(i, draw, f.ramp);
      bowls.set(i, draw, f.bowl);
      factors.set(i, draw, factor);
      scaled.set(i, draw, first_term);
      y.set(coordinate(i), draw, first_term + shift);
      return log_factor + log1p(entry<V>(i, i) * f.ramp);
    });
    // Solves J^T (pull at y) = (pull at x) + the gradient of log det J.
    for (Index j = rows - 1; pull && j >= 0; --j) {
      const FlowFeatures<V> f(x.get<V>(coordinate(j), draw));
      const V rest = pull.get<V>(coordinate(j), draw) - coupling(j, f, pull, splat<V>(-1), draw);
      pull.set(coordinate(j), draw, rest / own_slope(j, f, draw));
    }
  }
};

/// Carries a cotangent from y to x in place. The log determinant's is minus the score coefficient.
struct FlowBackward : FlowLayer {
  Batch coefficients;
  Batch cotangent;
  /// By position: the cotangents of each shift, log factor and skew.
  Batch of_shifts;
  Batch of_log_factors;
  Batch of_skews;

  template <class V>
  CUELBO_INLINE void at(Index draw) const {
    const V volume = -coefficients.get<V>(kScoreRow, draw);
    for (Index j = 0; j < rows; ++j) {
      const FlowFeatures<V> f(x.get<V>(coordinate(j), draw));
      const V own = cotangent.get<V>(coordinate(j), draw);
      of_shifts.set(j, draw, own);
      of_log_factors.set(j, draw, own * scaled.get<V>(j, draw) + volume);
      of_skews.set(
          j, draw,
          own * factors.get<V>(j, draw) * f.hump + volume * f.ramp / (entry<V>(j, j) * f.ramp + 1));
      cotangent.set(coordinate(j), draw,
                    own * own_slope(j, f, draw) + coupling(j, f, cotangent, volume, draw));
    }
  }
};

}  // namespace cuelbo::kernels
