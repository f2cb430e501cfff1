#pragma once

#include "likelihoods/likelihood.hpp"

namespace cuelbo::kernels {

/// Gamma with mean exp(eta), anchored at log y.
struct Gamma : ShapeLikelihood {
  static Observation observe(double y, double /*trials*/) {
    return {log(y), {}, -log(y) - kHalfLogTwoPi};
  }

  template <class V, class R = ScalarOf<V>>
  static CUELBO_INLINE Term<V> term(V d, Row<R> /*row*/, V shape) {
    const V excess = exponential(-d).minus_one;  // y / mean - 1
    const V value = -shape * (excess + d);
    return {value, shape * excess, value};
  }

  template <class V>
  static CUELBO_INLINE LogSloped<V> normaliser(V log_shape, const NormaliserData& data) {
    const LogSloped<V> remainder = stirling_remainder(prepare(exp(log_shape)));
    return {data.rows * (0.5 * log_shape - remainder.value), data.rows * (0.5 - remainder.slope)};
  }
};

}  // namespace cuelbo::kernels
