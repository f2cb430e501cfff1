#pragma once

#include "likelihoods/likelihood.hpp"

namespace cuelbo::kernels {

/// Student-t errors with four degrees of freedom, anchored at the response.
struct Student {
  static constexpr Support kSupport = kRealLine;
  static constexpr Link kLink = Link::identity;
  static constexpr Concavity kConcavity = Concavity::none;
  static constexpr Array<Extra, 1> kExtras{{{"sigma", Extra::Role::scale, default_scale_prior}}};

  static Observation observe(double y, double /*trials*/) { return {y, {}, log(3.0 / 8)}; }

  template <class V, class R = ScalarOf<V>>
  static CUELBO_INLINE Term<V, 1> term(V d, Row<R> /*row*/, const V* extras) {
    const V inverse_sigma = extras[0];
    const V r = d * inverse_sigma;
    const V pull = 5 * r / (r * r + 4);
    return {splat<V>(-2.5) * log1p(r * r * splat<V>(0.25)), -pull * inverse_sigma, {pull * r}};
  }

  static double mean(double eta, const double* /*extras*/) { return inverse_link(kLink, eta); }
  static double draw(double eta, const double* extras, double /*trials*/, Variates& random) {
    return eta + extras[0] * random.student(4);
  }
  static double cdf(double y, double eta, const double* extras, double /*trials*/,
                    const Cumulatives& below) {
    return below.student((y - eta) / extras[0], 4);
  }
};

}  // namespace cuelbo::kernels
