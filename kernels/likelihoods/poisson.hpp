#pragma once

#include "likelihoods/likelihood.hpp"

namespace cuelbo::kernels {

/// Poisson with a log link, anchored at log(max(y, 1)). The row holds the count.
struct Poisson {
  static constexpr Support kSupport = kCounts;
  static constexpr Link kLink = Link::log;
  static constexpr Concavity kConcavity = Concavity::concave;
  static constexpr Array<Extra, 0> kExtras{};

  static Observation observe(double y, double /*trials*/) {
    return {log(at_least(y, 1.0)), {y, 0}, -log_factorial_excess(y)};
  }

  template <class V, class R = ScalarOf<V>>
  static CUELBO_INLINE Term<V> term(V d, Row<R> row, const V* /*extras*/) {
    const Exponential<V> ratio = exponential(d);
    const auto none = row.first == 0;
    return {none ? -ratio.value : row.first * (d - ratio.minus_one),
            none ? -ratio.value : -row.first * ratio.minus_one};
  }

  static double mean(double eta, const double* /*extras*/) { return inverse_link(kLink, eta); }
  static double draw(double eta, const double* extras, double /*trials*/, Variates& random) {
    return random.poisson(mean(eta, extras));
  }
  static double cdf(double y, double eta, const double* extras, double /*trials*/,
                    const Cumulatives& below) {
    return 1 - below.gamma(mean(eta, extras), y + 1);
  }
};

}  // namespace cuelbo::kernels
