#pragma once

#include "likelihoods/binomial.hpp"

namespace cuelbo::kernels {

/// Bernoulli with a logit link. One exponential serves the value and the slope, and one logarithm a
/// whole run of rows. The row holds +1 for a success and -1 for a failure.
struct Logistic {
  using TrialsKernel = Binomial;

  static constexpr Support kSupport = kSuccesses;
  static constexpr Link kLink = Link::logit;
  static constexpr Concavity kConcavity = Concavity::concave;
  static constexpr Array<Extra, 0> kExtras{};

  static Observation observe(double y, double /*trials*/) { return {.row = {2 * y - 1, 0}}; }

  template <class V, class R = ScalarOf<V>>
  static CUELBO_INLINE DividedTerm<V> term(V d, Row<R> row, const V* /*extras*/) {
    const V sign = splat<V>(row.first);
    const V margin = d * sign;
    const V odds = decay(abs(d));
    const V divisor = odds + 1;
    return {.value = at_most(margin, V{}),
            .slope = divide(margin < 0 ? sign : sign * odds, divisor),
            .divisor = divisor};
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
