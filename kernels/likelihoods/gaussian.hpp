#pragma once

#include "likelihoods/likelihood.hpp"

namespace cuelbo::kernels {

/// Normal errors, anchored at the response.
struct Gaussian {
  static constexpr Support kSupport = kRealLine;
  static constexpr Link kLink = Link::identity;
  static constexpr Concavity kConcavity = Concavity::quadratic;
  static constexpr Array<Extra, 1> kExtras{{{"sigma", Extra::Role::scale, default_scale_prior}}};

  static Observation observe(double y, double /*trials*/) { return {y, {}, -kHalfLogTwoPi}; }

  template <class V, class R = ScalarOf<V>>
  static CUELBO_INLINE Term<V, 1> term(V d, Row<R> /*row*/, const V* extras) {
    const V inverse_sigma = extras[0];
    const V r = d * inverse_sigma;
    return {r * r * splat<V>(-0.5), -r * inverse_sigma, {r * r}};
  }

  template <class Value>
  static Value log_survival(const Value& d, const Value* extras) {
    return normal_log_cdf(d / extras[0]);
  }

  static double mean(double eta, const double* /*extras*/) { return inverse_link(kLink, eta); }
  static double draw(double eta, const double* extras, double /*trials*/, Variates& random) {
    return eta + extras[0] * random.normal();
  }
  static double cdf(double y, double eta, const double* extras, double /*trials*/,
                    const Cumulatives& below) {
    return below.normal((y - eta) / extras[0]);
  }
};

}  // namespace cuelbo::kernels
