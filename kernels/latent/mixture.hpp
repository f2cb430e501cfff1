// A normal's log density is linear in a row's quadratic features, so a mixture's two steps are
// matrix products with those. Here the table's rows take the place of draws.
#pragma once

#include "latent/common.hpp"

namespace cuelbo::kernels {

/// 1, then each of the `rows` coordinates, followed by its products with itself and those before.
struct QuadraticFeatures : DrawStage {
  Batch points;
  Batch features;

  template <class V>
  CUELBO_INLINE void at(Index point) const {
    features.set(0, point, splat<V>(1));
    for (Index i = 0, next = 1; i < rows; ++i) {
      const V x = points.get<V>(i, point);
      features.set(next++, point, x);
      for (Index j = 0; j <= i; ++j) features.set(next++, point, x * points.get<V>(j, point));
    }
  }
};

/// Takes the log densities of each of several mixtures' `rows` components, and gives each mixture's
/// own. With `shares`, they become responsibilities.
struct NormaliseComponents : DrawStage {
  Index points = 0;
  Index mixtures = 0;
  Batch logs;
  Batch totals;
  bool shares = false;

  /// Its draws are a strip of points for each mixture, and then the next strip.
  static Index count_draws(Index points, Index mixtures) {
    return round_up(points, kDrawPadding) * mixtures;
  }

  template <class V>
  CUELBO_INLINE void at(Index draw) const {
    const Index strip = draw / kDrawPadding;
    const Index point = strip / mixtures * kDrawPadding + draw % kDrawPadding;
    if (point >= points) return;
    const Index first = strip % mixtures * rows;
    V peak = logs.get<V>(first, point);
    for (Index i = first + 1; i < first + rows; ++i) peak = at_least(logs.get<V>(i, point), peak);
    V total{};
    for (Index i = first; i < first + rows; ++i) {
      // Subnormal shares would slow the products that follow.
      const V gap = peak - logs.get<V>(i, point);
      const V share = gap > 300 ? V{} : decay(at_most(gap, splat<V>(300)));
      if (shares) logs.set(i, point, share);
      total += share;
    }
    totals.set(strip % mixtures, point, peak + log(total));
    const V inverse = 1 / total;
    for (Index i = first; shares && i < first + rows; ++i)
      logs.set(i, point, logs.get<V>(i, point) * inverse);
  }
};

}  // namespace cuelbo::kernels
