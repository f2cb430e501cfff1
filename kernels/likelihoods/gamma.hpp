#pragma once

#include "likelihoods/likelihood.hpp"

namespace cuelbo::kernels {

/// Gamma with mean exp(eta), anchored at log y.
struct Gamma {
  /// Two sds reach from a coefficient of variation of 30 spreads to one of 0.0015.
  static DefaultPrior shape_prior(const ResponseScale& data) {
    return {"log_normal", 3 - 2 * log(data.spread), 5};
  }

  static constexpr Support kSupport = kPositive;
  static constexpr Link kLink = Link::log;
  static constexpr Concavity kConcavity = Concavity::concave;
  static constexpr Array<Extra, 1> kExtras{{{"shape", Extra::Role::precision, shape_prior}}};

  static Observation observe(double y, double /*trials*/) {
    return {log(y), {}, -log(y) - kHalfLogTwoPi};
  }

  template <class V, class R = ScalarOf<V>>
  static CUELBO_INLINE Term<V, 1> term(V d, Row<R> /*row*/, const V* extras) {
    const V shape = extras[0];
    const V excess = exponential(-d).minus_one;  // y / mean - 1
    const V value = -shape * (excess + d);
    return {value, shape * excess, {value}};
  }

  template <class V>
  static CUELBO_INLINE Normaliser<V, 1> normaliser(const V* logs, double rows) {
    const LogSloped<V> remainder = stirling_remainder(moderate(exp(logs[0])));
    return {rows * (0.5 * logs[0] - remainder.value), {rows * (0.5 - remainder.slope)}};
  }

  static double mean(double eta, const double* /*extras*/) { return inverse_link(kLink, eta); }
  static double draw(double eta, const double* extras, double /*trials*/, Variates& random) {
    return mean(eta, extras) * random.gamma(extras[0]) / extras[0];
  }
  static double cdf(double y, double eta, const double* extras, double /*trials*/,
                    const Cumulatives& below) {
    return below.gamma(y * extras[0] / mean(eta, extras), extras[0]);
  }
};

}  // namespace cuelbo::kernels
