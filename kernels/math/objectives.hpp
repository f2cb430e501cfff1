// What a group's log weights l are worth under each bound. An objective sums over the group when it
// is built, and then gives `value` and, for any draw, `weight`: the value's derivative in that l.
#pragma once

#include "math/elementary.hpp"

namespace cuelbo::kernels {

/// softmax(power * l).
struct Softmax {
  double power;
  double peak;
  double total;

  template <class Team>
  CUELBO_INLINE Softmax(const Team& team, const double* l, Index k, double exponent)
      : power(exponent),
        peak(team.max(k, [&](auto at) { return exponent * at(l); })),
        total(team.sum(k, [&](auto at) {
          prefetch(l, k + at.index);  // the next group's, whose search for a peak would only wait
          return relative(at(l));
        })) {}

  template <class V>
  [[nodiscard]] CUELBO_INLINE V relative(V l) const {
    return decay(peak - power * l);
  }
  template <class V>
  [[nodiscard]] CUELBO_INLINE V share(V l) const {
    return relative(l) / total;
  }
  [[nodiscard]] CUELBO_INLINE double log_sum() const { return peak + log(total); }
};

/// A softmax's sum without one of its terms. Subtracting a dominant term would leave only rounding
/// error, so the sum without the largest is taken afresh.
struct LeaveOneOut {
  Softmax all;
  double lone_peak;  ///< Infinite if the largest is tied.
  double log_rest;

  template <class Team>
  CUELBO_INLINE LeaveOneOut(const Team& team, const double* l, Index k, const Softmax& softmax)
      : all(softmax), lone_peak(softmax.peak) {
    const auto rest = [&](auto at) {
      return is_lone_peak(at(l)) ? at.constant(-kInfinity) : all.power * at(l);
    };
    const double ties =
        team.sum(k, [&](auto at) { return is_lone_peak(at(l)) ? at.constant(1) : at.constant(0); });
    if (ties > 1) lone_peak = kInfinity;
    const double second = at_least(team.max(k, rest), -1e300);
    log_rest = second + log(team.sum(k, [&](auto at) { return decay(second - rest(at)); }));
  }

  template <class V>
  [[nodiscard]] CUELBO_INLINE auto is_lone_peak(V l) const {
    return all.power * l >= lone_peak;
  }
  template <class V>
  [[nodiscard]] CUELBO_INLINE V log_sum_without(V l) const {
    return is_lone_peak(l) ? splat<V>(log_rest) : all.peak + log(all.total - all.relative(l));
  }
};

/// blend * mean(l) + (1 - blend) * log mean exp(power * l) / power. This is the ELBO, the
/// importance-weighted and Renyi bounds, CIWAE and CUBO.
struct PowerMean {
  Softmax softmax;
  double count;
  double blend;
  double value;

  template <class Team>
  CUELBO_INLINE PowerMean(const Team& team, const double* l, Index k, double power,
                          double elbo_share)
      : softmax(team, l, k, power),
        count(static_cast<double>(k)),
        blend(elbo_share),
        value((1 - blend) * (softmax.peak + log(softmax.total / count)) / power) {
    if (blend > 0) value += blend * team.sum(k, [&](auto at) { return at(l); }) / count;
  }

  template <class V>
  [[nodiscard]] CUELBO_INLINE V weight(V l) const {
    return blend / count + (1 - blend) * softmax.share(l);
  }

  /// The plain score coefficient. The ELBO's own -weight term has mean zero, and is left out.
  template <class V>
  [[nodiscard]] CUELBO_INLINE V score(V l, double baseline) const {
    if (blend == 1) return (l - baseline) / count;
    return value - baseline - weight(l);
  }

  /// The path coefficient that needs no score term (Tucker et al. 2019; Daudel et al. 2023).
  template <class V>
  [[nodiscard]] CUELBO_INLINE V doubly_reparameterised(V l) const {
    const V u = softmax.share(l);
    return blend / count + (1 - blend) * u * (1 - softmax.power + softmax.power * u);
  }
};

/// A PowerMean's score coefficient, with the baseline of Mnih and Rezende (2016): the value when
/// the draw's l is replaced by the mean of the others'.
struct LeaveOneOutBaseline {
  PowerMean objective;
  LeaveOneOut sums;
  double floored_total;

  template <class Team>
  CUELBO_INLINE LeaveOneOutBaseline(const Team& team, const double* l, Index k,
                                    const PowerMean& mean)
      : objective(mean),
        sums(team, l, k, mean.softmax),
        floored_total(team.sum(k, [&](auto at) { return floored(at(l)); })) {}

  template <class V>
  [[nodiscard]] CUELBO_INLINE V coefficient(V l) const {
    const Softmax& softmax = objective.softmax;
    const V others = (floored_total - floored(l)) / (objective.count - 1);
    const V kept = sums.log_sum_without(l);
    const V stand_in = softmax.power * others;
    const V replaced = at_least(kept, stand_in) + log1p(decay(abs(kept - stand_in)));
    return objective.blend * (floored(l) - others) / objective.count +
           (1 - objective.blend) *
               ((softmax.log_sum() - replaced) / softmax.power - softmax.share(l));
  }

 private:
  /// Keeps a draw of no weight from making every mean infinite.
  template <class V>
  static CUELBO_INLINE V floored(V l) {
    return at_least(l, splat<V>(-1e12));
  }
};

/// K times the log mean weight, less K - 1 times the mean of its leave-one-out versions.
struct Jackknife {
  LeaveOneOut sums;
  double count;
  double inverse_total;  ///< Over all draws but a lone peak, of 1 / (the sum without that draw).
  double value;

  template <class Team>
  CUELBO_INLINE Jackknife(const Team& team, const double* l, Index k)
      : sums(team, l, k, Softmax(team, l, k, 1)),
        count(static_cast<double>(k)),
        inverse_total(team.sum(k, [&](auto at) { return inverse(at(l)); })) {
    const double log_sum = sums.all.log_sum();
    const double drop = team.sum(k, [&](auto at) { return log_sum - sums.log_sum_without(at(l)); });
    value = log_sum - log(count) + (count - 1) * (drop / count + log1p(-1 / count));
  }

  template <class V>
  [[nodiscard]] CUELBO_INLINE V weight(V l) const {
    V others = sums.all.relative(l) * (inverse_total - inverse(l));
    if (sums.lone_peak < kInfinity) others += sums.is_lone_peak(l) ? V{} : exp(l - sums.log_rest);
    return count * sums.all.share(l) - (count - 1) / count * others;
  }

 private:
  template <class V>
  [[nodiscard]] CUELBO_INLINE V inverse(V l) const {
    return sums.is_lone_peak(l) ? V{} : 1 / (sums.all.total - sums.all.relative(l));
  }
};

/// The thermodynamic integrand at one inverse temperature: the mean of l under softmax(beta * l).
struct TemperedMean {
  Softmax softmax;
  double value;

  template <class Team>
  CUELBO_INLINE TemperedMean(const Team& team, const double* l, Index k, double beta)
      : softmax(team, l, k, beta),
        value(team.sum(k, [&](auto at) { return softmax.share(at(l)) * at(l); })) {}

  template <class V>
  [[nodiscard]] CUELBO_INLINE V weight(V l) const {
    return softmax.share(l) * (1 + softmax.power * (l - value));
  }
};

}  // namespace cuelbo::kernels
