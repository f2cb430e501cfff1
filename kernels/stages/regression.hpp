// The stages of a regression's likelihood, in the order in which they run.
#pragma once

#include "likelihoods/list.hpp"
#include "likelihoods/prior_density.hpp"
#include "stages/batch.hpp"

namespace cuelbo::kernels {

/// Each row's linear predictor at q's centre, less its anchor. This is the part that needs double.
struct CentreRows : TeamStage {
  const double* design = nullptr;
  const double* shift = nullptr;  ///< The offset minus the anchor.
  const double* centre = nullptr;
  Reals centred;

  template <class Real, class Team>
  CUELBO_INLINE void reduce(const Team& team, Index row) const {
    const double* x = design + row * width;
    const double product = team.sum(width, [&](auto at) { return at(x) * at(centre); });
    if (team.leads()) centred.as<Real>()[row] = static_cast<Real>(product + shift[row]);
  }
};

/// Sums over rows, in double, for each draw and each split of the rows.
struct RowSums {
  double* data = nullptr;
  Index stride = 0;
  Index splits = 1;
  Index per_split = 0;  ///< 1 for the value alone, or 1 + the unknowns with the gradient.

  [[nodiscard]] CUELBO_INLINE bool has_gradient() const { return per_split > 1; }
  [[nodiscard]] CUELBO_INLINE double* value(Index split) const {
    return data + split * per_split * stride;
  }
  [[nodiscard]] CUELBO_INLINE double* slope(Index split, Index unknown) const {
    return value(split) + (1 + unknown) * stride;
  }
};

/// The fused product, likelihood and gradient. The draws-by-rows matrix exists only as tiles.
struct RegressionRows {
  AnyKernel kernel;
  Index draws = 0;
  Index rows = 0;
  Index features = 0;
  Reals design;               ///< Row after row.
  Reals observed;             ///< A Row for each.
  Reals centred;              ///< From CentreRows.
  Batch deviation;            ///< The coefficients, then the extras' logs, less q's centre.
  PerExtra<double> extras{};  ///< At q's centre.
  RowSums sums;

  /// Never empty, so every split's sums are written.
  [[nodiscard]] CUELBO_INLINE Share split_rows(Index split) const {
    const Index first = split * rows / sums.splits;
    return {first, (split + 1) * rows / sums.splits - first};
  }

  /// What the terms need of a draw's extras.
  template <class K, class V>
  [[nodiscard]] CUELBO_INLINE Extras<K, V> prepared(Index draw) const {
    Extras<K, V> all{};
    CUELBO_UNROLL
    for (int k = 0; k < kExtraCount<K>; ++k)
      all[k] = prepare<K>(k, exp(deviation.get<V>(features + k, draw)) * splat<V>(extras[k]));
    return all;
  }
};

/// Adds to each of the first `draws` numbers those that follow it by multiples of `draws`. Each of
/// a split's sums counts as a draw, to fill the device.
struct AddSplits : DrawStage {
  static constexpr bool kInDouble = true;

  double* sums = nullptr;
  Index length = 0;

  template <class V, class Real>
  CUELBO_INLINE void at(Index position) const {
    V total{};
    for (Index i = position; i < length; i += draws) total += load<V>(sums + i);
    store(sums + position, total);
  }
};

/// The prior of a coefficient for which it is not normal.
struct CoefficientPrior {
  Index column = 0;
  PriorDensity density;
};

/// Adds the rows' sums, the normaliser and every prior that is not normal to the log weights and
/// the gradient.
struct FinishRegression : DrawStage {
  static constexpr bool kInDouble = true;

  AnyKernel kernel;
  RowSums sums;
  Counts counts;
  PerExtra<PriorDensity> extra_priors{};
  Index other_count = 0;
  const CoefficientPrior* other_priors = nullptr;
  const double* centre = nullptr;  ///< That of q, if there are other priors.
  PerExtra<double> log_extras{};   ///< At q's centre.
  double constant = 0;             ///< The sum of all rows' constants.
  double row_weight = 1;           ///< All rows over those that were summed.
  double weight = 1;               ///< Of the whole log likelihood.
  Batch deviation;
  double* log_weights = nullptr;
  double* log_likelihoods = nullptr;  ///< Optional, and not weighted.
  Batch gradient;  ///< Optional. The coefficients' rows hold the prior's gradient.

  template <class V, class Real>
  CUELBO_INLINE void at(Index draw) const {
    using R = Like<Real, V>;
    V value = row_weight * load<V>(sums.value(0) + draw) + constant;
    kernel.visit([&](auto chosen) { add_extras<decltype(chosen), V, Real>(draw, value); });
    for (Index i = 0; i < other_count; ++i) {
      const Index row = other_priors[i].column;
      const LogSloped<V> prior =
          other_priors[i].density.at(convert<double>(deviation.get<R>(row, draw)) + centre[row]);
      add_to(log_weights + draw, prior.value);
      if (gradient)
        gradient.set(row, draw, gradient.get<R>(row, draw) + convert<Real>(prior.slope));
    }
    add_to(log_weights + draw, weight * value);
    if (log_likelihoods != nullptr) store(log_likelihoods + draw, value);
    if (!gradient) return;
    for (Index row = 0; row < rows; ++row) {
      const R slope = convert<Real>(weight * row_weight * load<V>(sums.slope(0, row) + draw));
      gradient.set(row, draw, gradient.get<R>(row, draw) + slope);
    }
  }

 private:
  /// The extras follow the first `rows` unknowns.
  template <class K, class V, class Real>
  CUELBO_INLINE void add_extras(Index draw, V& log_likelihood) const {
    Extras<K, V> logs{};
    for (int k = 0; k < kExtraCount<K>; ++k)
      logs[k] = convert<double>(deviation.get<Like<Real, V>>(rows + k, draw)) + log_extras[k];
    const auto rest = normaliser<K>(logs.items, counts);
    log_likelihood += rest.value;
    for (int k = 0; k < kExtraCount<K>; ++k) {
      const LogSloped<V> prior = extra_priors[k].at(logs[k]);
      add_to(log_weights + draw, prior.value);
      if (!gradient) continue;
      const V slope = row_weight * load<V>(sums.slope(0, rows + k) + draw) + rest.slopes[k];
      gradient.set(rows + k, draw, convert<Real>(weight * slope + prior.slope));
    }
  }
};

}  // namespace cuelbo::kernels
