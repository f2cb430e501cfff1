#pragma once

#include "likelihoods/likelihood.hpp"
#include "likelihoods/tilt.hpp"

namespace cuelbo::kernels {

/// The binomial log mass of y successes in y + failures trials, at the probabilities p and q.
inline double binomial_log_mass(double y, double failures, double p, double q) {
  const double trials = y + failures;
  const auto part = [trials](double count, double probability) {
    return count == 0 ? 0 : count * log(trials * probability / count) - log_factorial_excess(count);
  };
  return log_factorial_excess(trials) + part(y, p) + part(failures, q);
}

/// The kernel of a logistic model with trials, anchored at the empirical logit. The row holds the
/// successes and the failures.
struct Binomial {
  static constexpr Link kLink = Link::logit;
  static constexpr Concavity kConcavity = Concavity::concave;
  static constexpr Array<Extra, 0> kExtras{};

  static Observation observe(double y, double trials) {
    const double failures = trials - y;
    const double p = (y + 0.5) / (trials + 1);
    const double q = (failures + 0.5) / (trials + 1);
    return {log(p / q), {y, failures}, binomial_log_mass(y, failures, p, q)};
  }

  template <class V, class R = ScalarOf<V>>
  static CUELBO_INLINE Term<V> term(V d, Row<R> row, const V* /*extras*/) {
    using Real = ScalarOf<V>;
    const auto [y, failures] = row;
    const R share = 1 / (y + failures + 1);
    const Tilt<V> t =
        tilt(splat<V>((y + Real(0.5)) * share), splat<V>((failures + Real(0.5)) * share), d);
    return {y * t.log_p_ratio + failures * t.log_q_ratio, y * t.q - failures * t.p};
  }
};

}  // namespace cuelbo::kernels
