#pragma once

#include "likelihoods/likelihood.hpp"

namespace cuelbo::kernels {

/// Weibull with scale exp(eta), anchored at log y.
struct Weibull {
  /// The shape is about the inverse of the response's coefficient of variation.
  static DefaultPrior shape_prior(const ResponseScale& data) {
    return {"log_normal", 1.5 - log(data.spread), 2.5};
  }

  static constexpr Support kSupport = kPositive;
  static constexpr Link kLink = Link::log;
  static constexpr Concavity kConcavity = Concavity::concave;
  static constexpr Array<Extra, 1> kExtras{{{"shape", Extra::Role::precision, shape_prior}}};

  static Observation observe(double y, double /*trials*/) { return {log(y), {}, -log(y) - 1}; }

  template <class V, class R = ScalarOf<V>>
  static CUELBO_INLINE Term<V, 1> term(V d, Row<R> /*row*/, const V* extras) {
    const V shape = extras[0];
    const V log_hazard = -shape * d;  // of the cumulative hazard
    const V excess = exponential(log_hazard).minus_one;
    return {log_hazard - excess, shape * excess, {-log_hazard * excess}};
  }

  template <class V>
  static CUELBO_INLINE Normaliser<V, 1> normaliser(const V* logs, double rows) {
    return {rows * logs[0], {splat<V>(rows)}};
  }

  template <class Value>
  static Value log_survival(const Value& d, const Value* extras) {
    return -exp(-extras[0] * d);
  }

  static double mean(double eta, const double* extras) {
    return inverse_link(kLink, eta + log_gamma(1 + 1 / extras[0]));
  }
  static double draw(double eta, const double* extras, double /*trials*/, Variates& random) {
    return exp(eta + log(random.gamma(1)) / extras[0]);
  }
  static double cdf(double y, double eta, const double* extras, double /*trials*/,
                    const Cumulatives& /*below*/) {
    return -std::expm1(log_survival(eta - log(y), extras));
  }
};

}  // namespace cuelbo::kernels
