#pragma once

#include "likelihoods/likelihood.hpp"
#include "likelihoods/tilt.hpp"

namespace cuelbo::kernels {

/// Beta with mean mu = inverse logit(eta) and variance mu (1 - mu) / (1 + phi), anchored at the
/// logit of y. The row holds the smaller of y and 1 - y, negated if it is the second. One too small
/// for f32 is raised, and the row's second number is the log of the factor.
struct Beta {
  /// Two sds reach from a response that is nearly all 0s and 1s to one that varies by 0.002
  /// spreads.
  static DefaultPrior phi_prior(const ResponseScale& data) {
    return {"log_normal", 4 - 2 * log(data.spread), 5};
  }

  static constexpr Support kSupport{.low = 0, .high = 1, .text = "above 0 and below 1"};
  static constexpr Link kLink = Link::logit;
  static constexpr Concavity kConcavity = Concavity::none;
  static constexpr Array<Extra, 1> kExtras{{{"phi", Extra::Role::precision, phi_prior}}};

  static Observation observe(double y, double /*trials*/) {
    const double sign = y < 0.5 ? 1 : -1;
    const double own = at_most(y, 1 - y);
    const double minor = at_least(own, 1e-15);
    const double raised = log(minor) - log(own);
    return {sign * (log(minor) - log1p(-minor)),
            {sign * minor, raised},
            raised - 0.5 * (log(minor) + log1p(-minor)) - kHalfLogTwoPi};
  }

  template <class V, class R = ScalarOf<V>>
  static CUELBO_INLINE Term<V, 1> term(V d, Row<R> row, const V* extras) {
    const V phi = extras[0];
    const V half = splat<V>(0.5);
    const V raised = splat<V>(row.second);
    const V minor = abs(splat<V>(row.first));
    const V sign = splat<V>(row.first) < 0 ? splat<V>(-1) : splat<V>(1);
    // Beyond these moves a shape is so small that the log density is linear in them.
    const V move = kIsSingle<V> ? clamp(sign * d, -40, 75) : clamp(sign * d, -500, 500);
    const Tilt<V> t = tilt(minor, 1 - minor, move);
    const V least = splat<V>(kIsSingle<V> ? 1e-37 : 1e-300);
    const LogSloped<V> a = stirling_remainder(at_least(phi * t.p, least));
    const LogSloped<V> b = stirling_remainder(at_least(phi * t.q, least));
    const V loss = phi * (t.p * (t.log_p_ratio + raised) + t.q * t.log_q_ratio);
    return {
        half * (t.log_p_ratio + t.log_q_ratio) - loss - a.value - b.value - abs(sign * d - move),
        sign *
            ((half - a.slope) * t.q - (half - b.slope) * t.p - phi * t.p * t.q * (move + raised)),
        {-loss - a.slope - b.slope}};
  }

  template <class V>
  static CUELBO_INLINE Normaliser<V, 1> normaliser(const V* logs, double rows) {
    const LogSloped<V> remainder = stirling_remainder(moderate(exp(logs[0])));
    return {rows * (0.5 * logs[0] + remainder.value), {rows * (0.5 + remainder.slope)}};
  }

  static double mean(double eta, const double* /*extras*/) { return inverse_link(kLink, eta); }
  static double draw(double eta, const double* extras, double /*trials*/, Variates& random) {
    const double first = random.gamma(extras[0] * mean(eta, extras));
    const double total = first + random.gamma(extras[0] * mean(-eta, extras));
    return total > 0 ? first / total : random.binomial(1, mean(eta, extras));
  }
  static double cdf(double y, double eta, const double* extras, double /*trials*/,
                    const Cumulatives& below) {
    return below.beta(y, extras[0] * mean(eta, extras), extras[0] * mean(-eta, extras));
  }
};

}  // namespace cuelbo::kernels
