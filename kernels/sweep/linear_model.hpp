// The evidence of a regression with normal errors, from its cross products. Given t = log sigma the
// coefficients integrate exactly, so each lane takes one t, and the trapezoid rule does the rest.
#pragma once

#include "sweep/batch.hpp"

namespace cuelbo::kernels {

template <class Warp>
class LinearModel : SweptModel {
 public:
  CUELBO_INLINE LinearModel(const Warp& warp, const SweepBatch& batch, Index task, double* scratch)
      : SweptModel(batch, task),
        warp_(warp),
        cells_(scratch + Warp::template first<V>()),
        rows_(static_cast<double>(design_.rows)) {}

  CUELBO_INLINE SweptResult solve() const {
    warp_.single([&] {
      for (Index j = 0; moments_ != nullptr && j <= size_; ++j)
        moments_[j] = {j < size_ ? of(design_.start, j) : 0};
    });
    return design_.method == SweepMethod::g_prior ? under_g_prior() : by_quadrature();
  }

 private:
  using V = typename Warp::template Of<double>;
  static constexpr Index kStep = Warp::template step<V>();
  static constexpr Index kNodes = kStep > 16 ? kStep : 16;

  struct Factored {
    V log_determinant;  ///< Of I + prior covariance x Gram / sigma^2.
    V residual;         ///< The least sum of squares, with the prior's penalty.
    V loss;             ///< The most that a pivot fell short of its diagonal entry, as a factor.
    V total;            ///< From which the residual was subtracted.
  };

  [[nodiscard]] CUELBO_INLINE V get(Index cell) const { return load<V>(cells_ + cell * kStep); }
  CUELBO_INLINE void set(Index cell, V value) const { store(cells_ + cell * kStep, value); }
  /// A lower triangle, row after row. Row size_ is the response's.
  static CUELBO_INLINE Index at(Index row, Index column) { return row * (row + 1) / 2 + column; }

  [[nodiscard]] CUELBO_INLINE const double* gram_row(Index a) const {
    return batch_.numbers + design_.gram +
           (a < size_ ? columns_[a] : design_.columns) * (design_.columns + 1);
  }

  /// L D L^T, leaving L D below the diagonal and 1 / D on it. A variance of 0 leaves out the prior.
  CUELBO_INLINE Factored factor(V variance) const {
    const double* response = gram_row(size_);
    V total = splat<V>(response[design_.columns]);
    for (Index a = 0; a < size_; ++a) {
      const double* row = gram_row(a);
      for (Index b = 0; b < a; ++b) set(at(a, b), splat<V>(row[columns_[b]]));
      const V stiffness = variance * (1 / prior_variance(a));
      const double offset = of(design_.prior_mean, a) - of(design_.start, a);
      set(at(a, a), stiffness + row[columns_[a]]);
      set(at(size_, a), stiffness * offset + response[columns_[a]]);
      total += stiffness * (offset * offset);
    }
    set(at(size_, size_), total);

    const V precision = 1 / variance;
    V log_determinant{};
    V product = splat<V>(1);
    V loss{};
    for (Index c = 0; c < size_; ++c) {
      const V pivot = get(at(c, c));
      const V inverse = 1 / pivot;
      set(at(c, c), inverse);
      loss = at_least(loss, pivot > 0 ? inverse * gram_row(c)[columns_[c]] : splat<V>(kInfinity));
      product *= pivot * prior_variance(c) * precision;
      if (c % 12 == 11 || c + 1 == size_) {
        log_determinant += log(product);
        product = splat<V>(1);
      }
      for (Index a = c + 1; a <= size_; ++a) {
        const V share = get(at(a, c)) * inverse;
        const Index row = at(a, 0);
        for (Index b = c + 1, own = at(b, c); b <= a; own += ++b)
          set(row + b, get(row + b) - share * get(own));
      }
    }
    return {log_determinant, get(at(size_, size_)), loss, total};
  }

  /// The log density of the response, given t.
  [[nodiscard]] CUELBO_INLINE V marginal(V t, V variance, const Factored& f) const {
    return -rows_ * (t + kHalfLogTwoPi) - 0.5 * (f.log_determinant + f.residual / variance) +
           design_.log_jacobian;
  }

  /// From the last factorisation, calls f(j, distance from the start, variance over sigma^2).
  template <class F>
  CUELBO_INLINE void for_each_coefficient(const F& f) const {
    const Index solution = at(size_ + 1, 0);
    const Index column = solution + size_;
    for (Index j = size_; j-- > 0;) {
      V mean = get(at(size_, j));
      V variance = get(at(j, j));
      set(column + j, variance);
      for (Index a = j + 1; a < size_; ++a) {
        mean -= get(at(a, j)) * get(solution + a);
        V entry{};
        for (Index c = j; c < a; ++c) entry -= get(at(a, c)) * get(column + c);
        set(column + a, entry * get(at(a, a)));
        variance += entry * entry * get(at(a, a));
      }
      set(solution + j, mean * get(at(j, j)));
      f(j, get(solution + j), variance);
    }
  }

  CUELBO_INLINE void add_moments(Index j, double rescale, V sum, V squares) const {
    const WeightedSums more{0, warp_.sum(sum), warp_.sum(squares)};
    warp_.single([&] {
      moments_[j].sum = moments_[j].sum * rescale + more.sum;
      moments_[j].squares = moments_[j].squares * rescale + more.squares;
    });
  }

  /// Running sums over nodes, relative to the largest so far.
  struct Integral {
    double peak = -kInfinity;
    double sum = 0;
    double alternating = 0;  ///< Even nodes less odd ones, which is the error of twice the spacing.
    double precision = 0;    ///< The sum with 1 / sigma^2.
    double ends[2] = {};     ///< The log integrand at the lowest and the highest node.
    double elbo = -kInfinity;  ///< The best at any node.
    double rounding = 0;       ///< The sum with each node's rounding error.
  };

  CUELBO_INLINE void add_nodes(Integral& all, double lowest, double spacing, bool sets_low,
                               bool sets_high) const {
    for (Index node = Warp::template first<V>(); node < kNodes; node += kStep) {
      V number{};
      V sign{};
      for (int lane = 0; lane < kLanes<V>; ++lane) {
        set_lane(number, lane, static_cast<double>(node + lane));
        set_lane(sign, lane, (node + lane) % 2 == 0 ? 1 : -1);
      }
      const V t = lowest + spacing * number;
      const V sigma = exp(t);
      const V variance = sigma * sigma;
      const Factored f = factor(variance);
      // Nodes that rounding has ruined are left out. If they mattered, their neighbours' errors
      // show it.
      const V rounding = 0x1p-52 * (f.loss + f.total / variance);
      const auto sound = rounding < 0.1;
      const V given_t = marginal(t, variance, f);
      const V height = sound ? given_t + design_.extra_priors[0].at(t).value : splat<V>(-kInfinity);
      const double peak = at_least(warp_.max(height), all.peak);
      const double rescale = exp(all.peak - peak);
      const V weight = decay(peak - height);
      all.peak = peak;
      all.sum = all.sum * rescale + warp_.sum(weight);
      all.alternating = all.alternating * rescale + warp_.sum(weight * sign);
      all.precision = all.precision * rescale + warp_.sum(weight / variance);
      all.rounding = all.rounding * rescale + warp_.sum(sound ? weight * rounding : V{});
      all.elbo = at_least(all.elbo, warp_.max(sound ? elbo(t, given_t) : splat<V>(-kInfinity)));
      if (sets_low && node < kStep) all.ends[0] = warp_.sum(number == 0 ? height : V{});
      if (sets_high) all.ends[1] = warp_.sum(number == kNodes - 1 ? height : V{});
      if (moments_ == nullptr) continue;
      for_each_coefficient([&](Index j, V mean, V spread) {
        add_moments(j, rescale, sound ? weight * mean : V{},
                    sound ? weight * (mean * mean + variance * spread) : V{});
      });
      add_moments(size_, rescale, weight * sigma, weight * variance);
    }
  }

  CUELBO_INLINE SweptResult by_quadrature() const {
    constexpr int kMostPanels = 24;
    constexpr double kNegligible = 10;  // nats below the peak
    const double degrees = at_least(rows_ - static_cast<double>(size_), 2.0);
    const double spacing = 0.8 / sqrt(2 * degrees);
    const double squares = lane_of(factor(splat<V>(exp(2 * design_.start_log_scale))).residual, 0);
    // The right tail is the longer.
    double low = 0.5 * log(squares / degrees) - 0.4 * kNodes * spacing;
    double high = low;
    Integral all;
    bool falls = true;
    bool rises = true;
    for (int panel = 0; falls || rises; ++panel) {
      if (panel == kMostPanels) return {};
      if (panel > 0 && falls) low -= kNodes * spacing;
      if (panel > 0 && !falls) high += kNodes * spacing;
      add_nodes(all, falls ? low : high, spacing, falls, panel == 0 || !falls);
      falls = all.ends[0] > all.peak - kNegligible;
      rises = all.ends[1] > all.peak - kNegligible;
    }
    // The rule's error falls at least as the square when its spacing halves.
    const double coarse = all.alternating / all.sum;
    const double tails = exp(at_least(all.ends[0], all.ends[1]) - all.peak) / spacing;
    const double error = coarse * coarse + (tails + all.rounding) / all.sum;
    if (!(all.rounding < 1e-4 * all.sum && error < 0.003)) return {};
    // Unless sigma's posterior reaches towards 0, this lies nearer the best ELBO than any node.
    const V variance = splat<V>(all.sum / all.precision);
    const V t = 0.5 * log(variance);
    const double between = lane_of(elbo(t, marginal(t, variance, factor(variance))), 0);
    return {.done = true,
            .value = all.peak + log(all.sum * spacing),
            .error = error,
            .elbo = between > all.elbo ? between : all.elbo,
            .weights = all.sum};
  }

  /// For the coefficients' exact posterior at this t, times a normal for log sigma whose
  /// mean of 1 / sigma^2 matches.
  [[nodiscard]] CUELBO_INLINE V elbo(V t, V given_t) const {
    const ExpectedLogDensity<V> prior = design_.extra_priors[0].expected(t, V{});
    const V spread =
        1 / at_least(2 * (rows_ - prior.mean_slope - prior.variance_slope), splat<V>(1e-3));
    return given_t - rows_ * spread + design_.extra_priors[0].expected(t + spread, spread).value +
           0.5 * (log(spread) + 1) + kHalfLogTwoPi;
  }

  /// With g = rows. The value is the log Bayes factor against the intercept alone.
  CUELBO_INLINE SweptResult under_g_prior() const {
    const Factored f = factor(V{});
    if (!(lane_of(f.loss, 0) < 1e10)) return {};
    const auto slopes = static_cast<double>(size_ - 1);
    const double half = 0.5 * (rows_ - 1);
    const double shrink = rows_ / (rows_ + 1);
    const double total = gram_row(size_)[design_.columns];
    const double unexplained =
        shrink * at_least(lane_of(f.residual, 0), 0.0) + (1 - shrink) * total;
    const double value = -0.5 * slopes * log(rows_ + 1) - half * log(unexplained / total);
    const double remainder = stirling_remainder(half).value;
    const double gap = remainder + 0.5 * log((rows_ + slopes) / (rows_ - 1));
    if (moments_ != nullptr) {
      const double variance = unexplained / (rows_ - 3);
      const V one_lane = splat<V>(1.0 / kStep);
      for_each_coefficient([&](Index j, V mean, V spread) {
        const V own = variance * (shrink * spread + (j == 0 ? (1 - shrink) / rows_ : 0));
        add_moments(j, 0, one_lane * shrink * mean,
                    one_lane * (shrink * shrink * mean * mean + own));
      });
      const double log_gamma_ratio = (half - 1) * log(half - 0.5) - (half - 0.5) * log(half) + 0.5 +
                                     stirling_remainder(half - 0.5).value - remainder;
      add_moments(size_, 0, one_lane * sqrt(unexplained / 2) * exp(log_gamma_ratio),
                  one_lane * variance);
    }
    return {.done = true, .value = value, .elbo = value - gap, .weights = 1};
  }

  const Warp& warp_;
  double* cells_;
  double rows_;
};

}  // namespace cuelbo::kernels
