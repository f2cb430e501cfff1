// Fits a normal q to a small regression with no noise: Newton steps to the mode, then
// natural-gradient steps on the ELBO. A row's expectation is taken at two points, one sd each side
// of its predictor, and the difference of their slopes gives its curvature. Each extra is
// independent in q.
#pragma once

#include "sweep/batch.hpp"

namespace cuelbo::kernels {

template <class Warp>
class NewtonFit : protected SweptModel {
 protected:
  using V = typename Warp::template Of<double>;
  static constexpr Index kStep = Warp::template step<V>();

  CUELBO_INLINE NewtonFit(const Warp& warp, const SweepBatch& batch, Index task, double* scratch)
      : SweptModel(batch, task),
        warp_(warp),
        centres_(scratch),
        slopes_(centres_ + design_.stride),
        curvatures_(slopes_ + design_.stride),
        mean_(curvatures_ + design_.stride),
        best_mean_(mean_ + size_),
        gradient_(best_mean_ + size_),
        precision_(gradient_ + size_),
        best_precision_(precision_ + size_ * size_),
        target_(best_precision_ + size_ * size_),
        root_(target_ + size_ * size_) {}

  /// Leaves q in the members below, and returns its ELBO by the two-point rule, or NaN.
  CUELBO_INLINE double fit() {
    constexpr int kMostSteps = 80;
    constexpr int kMostStepsToMode = 40;
    warp_.single([&] {
      for (Index j = 0; j < size_; ++j) mean_[j] = of(design_.start, j);
    });
    extras_[0].mean = design_.start_log_scale;
    double best = -kInfinity;
    double rate = 1;
    bool last = false;
    for (int step = 0;; ++step) {
      const double value = evaluate();
      if (last) return value;
      const double gain = value - best;
      if (spreads_ && abs(gain) < 2e-3) return value;
      if (gain > 0) {
        best = value;
        accept();
        rate = at_most(2 * rate, 1.0);
      } else if (best == -kInfinity) {
        return kNotANumber;
      } else {
        rate /= 2;
      }
      last = spreads_ && (step >= kMostSteps || rate < 1e-3);
      while (!move(last ? 0 : rate)) {
        if (!spreads_ || rate < 1e-3) return kNotANumber;
        rate /= 2;
      }
      if (!spreads_ && (expected_gain_ < 0.3 || step >= kMostStepsToMode || rate < 1e-3)) {
        spreads_ = true;
        rate = 1;
        best = -kInfinity;
      }
    }
  }

  [[nodiscard]] CUELBO_INLINE const double* column(Index j) const {
    return batch_.numbers + design_.design + columns_[j] * design_.stride;
  }

  template <class T>
  [[nodiscard]] CUELBO_INLINE T log_prior_term(Index j, T coefficient) const {
    const T distance = coefficient - of(design_.prior_mean, j);
    return distance * distance * (-0.5 / prior_variance(j));
  }

  /// What depends on the extras but on no row.
  template <class K, class T>
  [[nodiscard]] CUELBO_INLINE Normaliser<T, kExtraCount<K>> extra_terms(
      const Extras<K, T>& logs) const {
    const double* counts = batch_.numbers + design_.counts;
    auto sum = normaliser<K>(logs.items, {static_cast<double>(design_.rows), design_.distinct,
                                          counts, counts + design_.distinct});
    CUELBO_UNROLL
    for (int k = 0; k < kExtraCount<K>; ++k) {
      const LogSloped<T> prior = design_.extra_priors[k].at(logs[k]);
      sum.value += prior.value;
      sum.slopes[k] += prior.slope;
    }
    return sum;
  }

  /// The loop has a fixed length, so that what `f` indexes can stay in registers.
  template <class F>
  CUELBO_INLINE void for_each_extra(const F& f) const {
    CUELBO_UNROLL
    for (int k = 0; k < kMostExtras; ++k) {
      if (k < design_.extras) f(k);
    }
  }

  /// The constants of log p - log q. The priors' 2 pi cancels q's.
  [[nodiscard]] CUELBO_INLINE double log_normaliser() const {
    double sum = design_.constant;
    for (Index j = 0; j < size_; ++j)
      sum += 0.5 * log(root_[j * size_ + j] * root_[j * size_ + j] / prior_variance(j));
    for_each_extra([&](int k) { sum = sum + kHalfLogTwoPi - 0.5 * log(extras_[k].precision); });
    return sum;
  }

  /// A normal for an extra's logarithm.
  struct Marginal {
    double mean = 0;
    double precision = 0;
  };

  const Warp& warp_;
  double* centres_;  ///< Each row's predictor at the mean.
  double* slopes_;
  double* curvatures_;
  double* mean_;
  double* best_mean_;
  double* gradient_;  ///< At the best q so far, as is the precision that it aims for.
  double* precision_;
  double* best_precision_;
  double* target_;
  double* root_;  ///< The inverse of the precision's lower Cholesky factor.
  PerExtra<Marginal> extras_{};

 private:
  /// The ELBO or, until q spreads, the log joint. It sets the rows' slopes and curvatures.
  CUELBO_INLINE double evaluate() {
    const double least_sd = 1e-5 * (design_.has_scale ? exp(extras_[0].mean) : 1);
    for (Index i = Warp::template first<V>(); i < design_.stride; i += kStep) {
      V centre = load<V>(batch_.numbers + design_.shift + i);
      for (Index a = 0; a < size_; ++a) centre += mean_[a] * load<V>(column(a) + i);
      store(centres_ + i, centre);
      store(curvatures_ + i, sqrt(least_sd * least_sd + (spreads_ ? predictor_variance(i) : V{})));
    }
    double value = 0;
    design_.kernel.visit([&](auto chosen) { value = sum_rows<decltype(chosen)>(); });
    for (Index j = 0; j < size_; ++j) value += log_prior_term(j, mean_[j]);
    if (!spreads_) return value;
    for (Index j = 0; j < size_; ++j) value -= 0.5 * marginal_variance(j) / prior_variance(j);
    return value + log_normaliser() + 0.5 * static_cast<double>(size_ + design_.extras);
  }

  /// The curvatures hold the rows' sds when it starts. The mean over n extras is taken at 2 n
  /// points, sqrt(n) sds up and down each axis.
  template <class K>
  CUELBO_INLINE double sum_rows() {
    constexpr int kExtras = kExtraCount<K>;
    constexpr int kSides = kExtras > 0 ? 2 * kExtras : 1;
    Extras<K, double> reach{};
    Extras<K, double> logs[kSides] = {};
    Extras<K, V> prepared[kSides] = {};
    CUELBO_UNROLL
    for (int k = 0; k < kExtras; ++k) {
      reach[k] = spreads_ ? 1 / sqrt(extras_[k].precision * (2.0 / kSides)) : 1e-3;
      CUELBO_UNROLL
      for (int side = 0; side < kSides; ++side) {
        logs[side][k] = extras_[k].mean + (side / 2 != k   ? 0
                                           : side % 2 == 0 ? reach[k]
                                                           : -reach[k]);
        prepared[side][k] = splat<V>(prepare<K>(k, exp(logs[side][k])));
      }
    }
    V value{};
    Extras<K, V> pulls[kSides] = {};
    for (Index i = Warp::template first<V>(); i < design_.stride; i += kStep) {
      const Row<V> row{load<V>(batch_.numbers + design_.first + i),
                       load<V>(batch_.numbers + design_.second + i)};
      const auto live = load<V>(batch_.numbers + design_.live + i) > 0;
      const V centre = load<V>(centres_ + i);
      const V sd = load<V>(curvatures_ + i);
      V slope{};
      V fall{};
      CUELBO_UNROLL
      for (int side = 0; side < kSides; ++side) {
        const auto up = K::term(centre + sd, row, prepared[side].items);
        const auto down = K::term(centre - sd, row, prepared[side].items);
        V both = up.value + down.value;
        if constexpr (kHasDivisor<K>) {
          both -= log(up.divisor * down.divisor);
        } else {
          CUELBO_UNROLL
          for (int k = 0; k < kExtras; ++k)
            pulls[side][k] += live ? up.extra_slopes[k] + down.extra_slopes[k] : V{};
        }
        value += live ? both : V{};
        slope += up.slope + down.slope;
        fall += down.slope - up.slope;
      }
      const V curvature = live ? fall / (2 * kSides * sd) : V{};
      store(slopes_ + i, live ? slope / (2 * kSides) : V{});
      // Newton's method needs a concave function. A damped natural-gradient step does not.
      store(curvatures_ + i, spreads_ ? curvature : at_least(curvature, V{}));
    }
    double total = warp_.sum(value) / (2 * kSides);
    Extras<K, double> slopes[kSides] = {};
    CUELBO_UNROLL
    for (int side = 0; side < 2 * kExtras; ++side) {
      const auto rest = extra_terms<K>(logs[side]);
      total += rest.value / kSides;
      CUELBO_UNROLL
      for (int k = 0; k < kExtras; ++k)
        slopes[side][k] = warp_.sum(pulls[side][k]) / 2 + rest.slopes[k];
    }
    CUELBO_UNROLL
    for (int k = 0; k < kExtras; ++k) {
      // The data may bound any but a scale on one side only, and leave its logarithm wide.
      const double least_precision = kHasScale<K> && k == 0 ? 1 : 0.04;
      aims_[k] = {
          0, at_least((slopes[2 * k + 1][k] - slopes[2 * k][k]) / (2 * reach[k]), least_precision)};
      CUELBO_UNROLL
      for (int side = 0; side < kSides; ++side) aims_[k].slope += slopes[side][k] / kSides;
    }
    return total;
  }

  /// Keeps the q that was just evaluated, and finds where to go from it.
  CUELBO_INLINE void accept() {
    constexpr Index kBlock = 4;
    for (Index a = 0; a < size_; ++a) {
      for (Index first = 0; first <= a; first += kBlock) {
        const double* own = column(a);
        const double* others[kBlock];
        CUELBO_UNROLL
        for (Index b = 0; b < kBlock; ++b) others[b] = column(at_most(first + b, a));
        V slope{};
        V sums[kBlock] = {};
        for (Index i = Warp::template first<V>(); i < design_.stride; i += kStep) {
          const V x = load<V>(own + i);
          const V weighted = x * load<V>(curvatures_ + i);
          slope += x * load<V>(slopes_ + i);
          CUELBO_UNROLL
          for (Index b = 0; b < kBlock; ++b) sums[b] += weighted * load<V>(others[b] + i);
        }
        double totals[kBlock];
        CUELBO_UNROLL
        for (Index b = 0; b < kBlock; ++b) totals[b] = warp_.sum(sums[b]);
        const double pull = first == 0 ? warp_.sum(slope) : 0;
        warp_.single([&] {
          if (first == 0)
            gradient_[a] = pull - (mean_[a] - of(design_.prior_mean, a)) / prior_variance(a);
          CUELBO_UNROLL
          for (Index b = 0; b < kBlock; ++b) {
            if (first + b <= a)
              target_[a * size_ + first + b] =
                  totals[b] + (first + b == a ? 1 / prior_variance(a) : 0);
          }
        });
      }
    }
    warp_.single([&] {
      for (Index a = 0; a < size_; ++a) {
        best_mean_[a] = mean_[a];
        for (Index b = a * size_; b <= a * size_ + a; ++b)
          best_precision_[b] = spreads_ ? precision_[b] : target_[b];
      }
    });
    best_aims_ = aims_;
    for_each_extra([&](int k) {
      best_extras_[k] = {extras_[k].mean, spreads_ ? extras_[k].precision : aims_[k].precision};
    });
  }

  /// Goes this share of the way from the best q. Fails if the precision is not positive definite.
  CUELBO_INLINE bool move(double rate) {
    warp_.single([&] { invert(rate); });
    expected_gain_ = 0;
    for (Index a = 0; a < size_; ++a)
      expected_gain_ += 0.5 * whitened_gradient(a) * whitened_gradient(a);
    warp_.single([&] {
      for (Index j = 0; j < size_; ++j) mean_[j] = best_mean_[j];
      for (Index a = 0; a < size_; ++a) {
        const double length = rate * whitened_gradient(a);
        for (Index j = 0; j <= a; ++j) mean_[j] += root_[a * size_ + j] * length;
      }
    });
    for_each_extra([&](int k) {
      const Marginal best = best_extras_[k];
      const Aim aim = best_aims_[k];
      const double precision = best.precision + rate * (aim.precision - best.precision);
      const double step = aim.slope / precision;
      extras_[k] = {best.mean + rate * clamp(step, -1, 1), precision};
      expected_gain_ += 0.5 * step * aim.slope;
    });
    return expected_gain_ < kInfinity;
  }

  [[nodiscard]] CUELBO_INLINE double whitened_gradient(Index a) const {
    double sum = 0;
    for (Index b = 0; b <= a; ++b) sum += root_[a * size_ + b] * gradient_[b];
    return sum;
  }

  /// Sets the precision and its root, a row at a time. A pivot below 0 gives NaN.
  CUELBO_INLINE void invert(double rate) const {
    for (Index a = 0; a < size_; ++a) {
      double* row = precision_ + a * size_;
      double* own = root_ + a * size_;
      for (Index b = 0; b <= a; ++b) {
        row[b] = best_precision_[a * size_ + b] +
                 rate * (target_[a * size_ + b] - best_precision_[a * size_ + b]);
        own[b] = 0;
      }
      double pivot = row[a];
      for (Index b = 0; b < a; ++b) {
        double entry = 0;  // of the Cholesky factor
        for (Index c = 0; c <= b; ++c) entry += root_[b * size_ + c] * row[c];
        pivot -= entry * entry;
        for (Index c = 0; c <= b; ++c) own[c] -= entry * root_[b * size_ + c];
      }
      own[a] = 1;
      const double scale = 1 / sqrt(pivot);
      for (Index b = 0; b <= a; ++b) own[b] *= scale;
    }
  }

 protected:
  [[nodiscard]] CUELBO_INLINE V predictor_variance(Index row) const {
    V variance{};
    for (Index a = 0; a < size_; ++a) {
      V part{};
      for (Index b = 0; b <= a; ++b) part += root_[a * size_ + b] * load<V>(column(b) + row);
      variance += part * part;
    }
    return variance;
  }

  [[nodiscard]] CUELBO_INLINE double marginal_variance(Index j) const {
    double sum = 0;
    for (Index a = j; a < size_; ++a) sum += root_[a * size_ + j] * root_[a * size_ + j];
    return sum;
  }

 private:
  /// The slope in a marginal's mean, and the precision to aim for.
  struct Aim {
    double slope = 0;
    double precision = 0;
  };

  bool spreads_ = false;
  double expected_gain_ = 0;
  PerExtra<Marginal> best_extras_{};
  PerExtra<Aim> aims_{};
  PerExtra<Aim> best_aims_{};
};

}  // namespace cuelbo::kernels
