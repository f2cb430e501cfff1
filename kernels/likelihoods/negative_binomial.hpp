#pragma once

#include "likelihoods/likelihood.hpp"
#include "likelihoods/tilt.hpp"

namespace cuelbo::kernels {

/// Negative binomial with mean mu = exp(eta) and variance mu + mu^2 / phi. The row holds the count
/// and the anchor's mean, max(y, 1). The gamma functions do not involve eta, so the normaliser
/// takes them once per distinct count. One formula holds from tiny phi to the Poisson limit.
struct NegativeBinomial : ShapeLikelihood {
  static constexpr bool kNeedsCounts = true;

  static Observation observe(double y, double /*trials*/) {
    const double anchor_mean = at_least(y, 1.0);
    return {log(anchor_mean), {y, anchor_mean}, -log_factorial_excess(y)};
  }

  template <class V, class R = ScalarOf<V>>
  static CUELBO_INLINE Term<V> term(V d, Row<R> row, V phi) {
    const auto [y, anchor_mean] = row;
    const V share = 1 / (phi + anchor_mean);
    const Tilt<V> t = tilt(anchor_mean * share, phi * share, d);
    return {y * t.log_p_ratio + phi * t.log_q_ratio, y * t.q - phi * t.p,
            phi * t.log_q_ratio + (phi + y) * t.p_change};
  }

  template <class V>
  static CUELBO_INLINE LogSloped<V> normaliser(V log_phi, const NormaliserData& data) {
    const V phi = prepare(exp(log_phi));
    const LogSloped<V> own = stirling_remainder(phi);
    LogSloped<V> sum{};
    for (Index i = 0; i < data.distinct; ++i) {
      const LogSloped<V> one = at_anchor(data.counts[i], phi, own);
      sum.value += data.repeats[i] * one.value;
      sum.slope += data.repeats[i] * one.slope;
    }
    return sum;
  }

 private:
  /// The log mass of y at its anchor, less the constant from `observe`.
  template <class V>
  static CUELBO_INLINE LogSloped<V> at_anchor(double y, V phi, LogSloped<V> own) {
    if (y == 0) {
      const V value = -phi * log1p(1 / phi);
      return {value, value + phi / (phi + 1)};
    }
    const V total = phi + y;
    const LogSloped<V> joint =
        y < kStirlingThreshold ? stirling_remainder(total) : stirling_series(total);
    return {joint.value - own.value - 0.5 * log1p(y / phi),
            (joint.slope * phi + 0.5 * y) / total - own.slope};
  }
};

}  // namespace cuelbo::kernels
