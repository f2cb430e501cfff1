#pragma once

#include "likelihoods/likelihood.hpp"

namespace cuelbo::kernels {

/// Poisson with a log link, anchored at log(max(y, 1)). The row holds the count.
struct Poisson : LikelihoodDefaults {
  static Observation observe(double y, double /*trials*/) {
    return {log(at_least(y, 1.0)), {y, 0}, -log_factorial_excess(y)};
  }

  template <class V, class R = ScalarOf<V>>
  static CUELBO_INLINE Term<V> term(V d, Row<R> row, V /*prepared*/) {
    const Exponential<V> ratio = exponential(d);
    const auto none = row.first == 0;
    return {none ? -ratio.value : row.first * (d - ratio.minus_one),
            none ? -ratio.value : -row.first * ratio.minus_one};
  }
};

}  // namespace cuelbo::kernels
