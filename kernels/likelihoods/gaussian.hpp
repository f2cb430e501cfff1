#pragma once

#include "likelihoods/likelihood.hpp"

namespace cuelbo::kernels {

/// Normal errors, anchored at the response.
struct Gaussian : ScaleLikelihood {
  static Observation observe(double y, double /*trials*/) { return {y, {}, -kHalfLogTwoPi}; }

  template <class V, class R = ScalarOf<V>>
  static CUELBO_INLINE Term<V> term(V d, Row<R> /*row*/, V inverse_sigma) {
    const V r = d * inverse_sigma;
    return {r * r * splat<V>(-0.5), -r * inverse_sigma, r * r};
  }
};

}  // namespace cuelbo::kernels
