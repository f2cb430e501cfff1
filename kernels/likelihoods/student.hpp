#pragma once

#include "likelihoods/likelihood.hpp"

namespace cuelbo::kernels {

/// Student-t errors with four degrees of freedom, anchored at the response.
struct Student : ScaleLikelihood {
  static Observation observe(double y, double /*trials*/) { return {y, {}, log(3.0 / 8)}; }

  template <class V, class R = ScalarOf<V>>
  static CUELBO_INLINE Term<V> term(V d, Row<R> /*row*/, V inverse_sigma) {
    const V r = d * inverse_sigma;
    const V pull = 5 * r / (r * r + 4);
    return {splat<V>(-2.5) * log1p(r * r * splat<V>(0.25)), -pull * inverse_sigma, pull * r};
  }
};

}  // namespace cuelbo::kernels
