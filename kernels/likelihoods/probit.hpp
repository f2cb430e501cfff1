#pragma once

#include "likelihoods/binomial.hpp"

namespace cuelbo::kernels {

/// Bernoulli or binomial with a probit link. The row holds the successes and the failures.
struct Probit {
  static constexpr Support kSupport = kSuccesses;
  static constexpr Link kLink = Link::probit;
  static constexpr Concavity kConcavity = Concavity::concave;
  static constexpr Array<Extra, 0> kExtras{};

  static Observation observe(double y, double trials) {
    // At p = q = 1 the mass is the binomial coefficient alone.
    return {0, {y, trials - y}, binomial_log_mass(y, trials - y, 1, 1)};
  }

  template <class V, class R = ScalarOf<V>>
  static CUELBO_INLINE Term<V> term(V d, Row<R> row, const V* /*extras*/) {
    const auto up = d > 0;
    const V likely = up ? splat<V>(row.first) : splat<V>(row.second);
    const V unlikely = up ? splat<V>(row.second) : splat<V>(row.first);

    const V half_square = d * d * splat<V>(0.5);
    const V bell = decay(half_square);
    const V factor = normal_tail_factor(abs(d));
    const V tail = factor * bell;
    const V outward = splat<V>(0.39894228040143267794) *
                      (divide(likely * bell, 1 - tail) - divide(unlikely, factor));
    return {likely * log1p(-tail) + unlikely * (log(factor) - half_square),
            up ? outward : -outward};
  }

  static double mean(double eta, const double* /*extras*/) { return inverse_link(kLink, eta); }
  static double draw(double eta, const double* extras, double trials, Variates& random) {
    return random.binomial(trials, mean(eta, extras));
  }
  static double cdf(double y, double eta, const double* extras, double trials,
                    const Cumulatives& below) {
    return below.binomial(y, trials, mean(eta, extras));
  }
};

}  // namespace cuelbo::kernels
