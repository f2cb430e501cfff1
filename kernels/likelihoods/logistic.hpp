#pragma once

#include "likelihoods/likelihood.hpp"

namespace cuelbo::kernels {

/// Bernoulli with a logit link. One exponential serves the value and the slope, and one logarithm a
/// whole run of rows. The row holds +1 for a success and -1 for a failure.
struct Logistic : LikelihoodDefaults {
  static constexpr bool kHasDivisor = true;

  static Observation observe(double y, double /*trials*/) { return {.row = {2 * y - 1, 0}}; }

  template <class V, class R = ScalarOf<V>>
  static CUELBO_INLINE Term<V> term(V d, Row<R> row, V /*prepared*/) {
    const V sign = splat<V>(row.first);
    const V margin = d * sign;
    const V odds = decay(abs(d));
    const V divisor = odds + 1;
    return {.value = at_most(margin, V{}),
            .slope = divide(margin < 0 ? sign : sign * odds, divisor),
            .divisor = divisor};
  }
};

}  // namespace cuelbo::kernels
