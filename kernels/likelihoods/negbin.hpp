#pragma once

#include "likelihoods/likelihood.hpp"
#include "likelihoods/tilt.hpp"

namespace cuelbo::kernels {

/// Negative binomial with mean mu = exp(eta) and variance mu + mu^2 / phi. The row holds the count
/// and the anchor's mean, max(y, 1). The gamma functions do not involve eta, so the normaliser
/// takes them once per distinct count. One formula holds from tiny phi to the Poisson limit.
struct NegativeBinomial {
  /// Counts cannot tell a phi far above their norm from the Poisson limit. This is nearly flat in
  /// log phi up to there, and soon ends, so that phi's posterior mean stays within reach of the
  /// data. If every count is 0, nothing bounds phi from below, so the prior must.
  static DefaultPrior phi_prior(const ResponseScale& data) {
    return {"gamma", data.norm > 0 ? 0.1 : 2, 0.02 / (1 + data.norm)};
  }

  static constexpr Support kSupport = kCounts;
  static constexpr Link kLink = Link::log;
  static constexpr Concavity kConcavity = Concavity::concave;
  static constexpr Array<Extra, 1> kExtras{{{"phi", Extra::Role::limiting, phi_prior}}};

  static Observation observe(double y, double /*trials*/) {
    const double anchor_mean = at_least(y, 1.0);
    return {log(anchor_mean), {y, anchor_mean}, -log_factorial_excess(y)};
  }

  template <class V, class R = ScalarOf<V>>
  static CUELBO_INLINE Term<V, 1> term(V d, Row<R> row, const V* extras) {
    const V phi = extras[0];
    const auto [y, anchor_mean] = row;
    const V share = 1 / (phi + anchor_mean);
    const Tilt<V> t = tilt(anchor_mean * share, phi * share, d);
    return {y * t.log_p_ratio + phi * t.log_q_ratio,
            y * t.q - phi * t.p,
            {phi * t.log_q_ratio + (phi + y) * t.p_change}};
  }

  template <class V>
  static CUELBO_INLINE Normaliser<V, 1> normaliser(const V* logs, const Counts& data) {
    const V phi = moderate(exp(logs[0]));
    const LogSloped<V> own = stirling_remainder(phi);
    Normaliser<V, 1> sum;
    for (Index i = 0; i < data.distinct; ++i) {
      const LogSloped<V> one = at_anchor(data.values[i], phi, own);
      sum.value += data.repeats[i] * one.value;
      sum.slopes[0] += data.repeats[i] * one.slope;
    }
    return sum;
  }

  static double mean(double eta, const double* /*extras*/) { return inverse_link(kLink, eta); }
  static double draw(double eta, const double* extras, double /*trials*/, Variates& random) {
    return random.poisson(mean(eta, extras) * random.gamma(extras[0]) / extras[0]);
  }
  static double cdf(double y, double eta, const double* extras, double /*trials*/,
                    const Cumulatives& below) {
    return 1 - below.beta(1 / (1 + extras[0] / mean(eta, extras)), y + 1, extras[0]);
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
