// Stands in for the generated list, with a likelihood that has two extras.
#pragma once

#include "likelihoods/likelihood.hpp"

namespace cuelbo::kernels {

/// Student-t errors whose degrees of freedom are unknown too.
struct FreeStudent {
  static DefaultPrior degrees_prior(const ResponseScale& /*data*/) { return {"gamma", 2, 0.1}; }

  static constexpr Support kSupport = kRealLine;
  static constexpr Link kLink = Link::identity;
  static constexpr Concavity kConcavity = Concavity::none;
  static constexpr Array<Extra, 2> kExtras{{{"sigma", Extra::Role::scale, default_scale_prior},
                                            {"nu", Extra::Role::limiting, degrees_prior}}};

  static Observation observe(double y, double /*trials*/) { return {y, {}, -kHalfLogTwoPi}; }

  template <class V, class R = ScalarOf<V>>
  static CUELBO_INLINE Term<V, 2> term(V d, Row<R> /*row*/, const V* extras) {
    const V nu = extras[1];
    const V r = d * extras[0];
    const V half_log = log1p(r * r / nu) / 2;
    const V pull = (nu + 1) * r / (r * r + nu);
    return {-(nu + 1) * half_log, -pull * extras[0], {pull * r, pull * r / 2 - nu * half_log}};
  }

  template <class V>
  static CUELBO_INLINE Normaliser<V, 2> normaliser(const V* logs, double rows) {
    const V half = exp(logs[1]) / 2;
    return {rows * (log_gamma(half + 0.5) - log_gamma(half) - log(half) / 2),
            {V{}, rows * (half * (digamma(half + 0.5) - digamma(half)) - 0.5)}};
  }

  static double mean(double eta, const double* /*extras*/) { return eta; }
  static double draw(double eta, const double* extras, double /*trials*/, Variates& random) {
    return eta + extras[0] * random.student(extras[1]);
  }
  static double cdf(double y, double eta, const double* extras, double /*trials*/,
                    const Cumulatives& below) {
    return below.student((y - eta) / extras[0], extras[1]);
  }
};

}  // namespace cuelbo::kernels

#define CUELBO_LIKELIHOOD_TYPES FreeStudent
