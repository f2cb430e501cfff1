// A sparse Gaussian process: f = features . v + a residual, with v standard normal. Here the
// table's rows take the place of draws.
#pragma once

#include "latent/common.hpp"
#include "likelihoods/list.hpp"

namespace cuelbo::kernels {

enum class Correlation { squared_exponential, matern12, matern32, matern52 };

/// At a squared distance, in lengthscales.
template <class V>
CUELBO_INLINE V correlate(Correlation kind, V square) {
  // Beyond this, products of the results would be subnormal, and slow.
  constexpr double kFar = 200;
  if (kind == Correlation::squared_exponential) return decay(at_most(0.5 * square, splat<V>(kFar)));
  const double order = kind == Correlation::matern12 ? 1 : kind == Correlation::matern32 ? 3 : 5;
  const V r = at_most(sqrt(order * square), splat<V>(kFar));
  return (1 + (order > 1 ? r : V{}) + (order > 3 ? r * r / 3 : V{})) * decay(r);
}

/// Each point's correlation with each of `rows` inducing points, and then a row of ones.
struct Covariances : DrawStage {
  Correlation kind = Correlation::squared_exponential;
  Index inputs = 0;
  Batch points;
  const double* inducing = nullptr;  ///< One after another.
  const double* inverse_lengths = nullptr;
  Batch out;

  template <class V>
  CUELBO_INLINE void at(Index point) const {
    for (Index m = 0; m < rows; ++m) {
      V square{};
      for (Index j = 0; j < inputs; ++j) {
        const V step = (points.get<V>(j, point) - inducing[m * inputs + j]) * inverse_lengths[j];
        square += step * step;
      }
      out.set(m, point, correlate(kind, square));
    }
    out.set(rows, point, splat<V>(1));
  }
};

/// The variance of f that the `rows` inducing points leave, and its whole variance under q.
struct ProcessVariances : DrawStage {
  double signal_variance = 0;
  Batch features;
  Batch spreads;  ///< A square root of q's covariance times the features, which have one more row.
  double* residuals = nullptr;
  double* variances = nullptr;

  template <class V>
  CUELBO_INLINE void at(Index point) const {
    V residual = splat<V>(signal_variance);
    V variance{};
    for (Index m = 0; m <= rows; ++m) {
      if (m < rows) residual -= features.get<V>(m, point) * features.get<V>(m, point);
      variance += spreads.get<V>(m, point) * spreads.get<V>(m, point);
    }
    residual = at_least(residual, splat<V>(1e-14 * signal_variance));
    store(residuals + point, residual);
    store(variances + point, residual + variance);
  }
};

/// Replaces each of `rows` means of f by the expected log likelihood.
struct ExpectTerms : DrawStage {
  AnyKernel kernel;
  PerExtra<double> extras{};
  Quadrature rule;
  const double* shift = nullptr;
  const double* firsts = nullptr;  ///< The two numbers of each Row.
  const double* seconds = nullptr;
  const double* variances = nullptr;
  Batch means;
  /// Optional, for one mean: the features times the curvature, then the natural pull, then the
  /// curvature times the residual variance.
  Batch sites;
  Index feature_count = 0;
  Batch features;
  const double* residuals = nullptr;

  template <class V>
  CUELBO_INLINE void at(Index point) const {
    kernel.visit([&](auto chosen) { expect<decltype(chosen), V>(point); });
  }

 private:
  template <class K, class V>
  CUELBO_INLINE void expect(Index point) const {
    const Row<V> observed{load<V>(firsts + point), load<V>(seconds + point)};
    Extras<K, V> prepared{};
    for (int k = 0; k < kExtraCount<K>; ++k) prepared[k] = prepare<K>(k, splat<V>(extras[k]));
    const V sd = sqrt(load<V>(variances + point));
    for (Index row = 0; row < rows; ++row) {
      const V mean = means.get<V>(row, point);
      V value{};
      V slope{};
      V curvature{};
      for (Index n = 0; n < rule.count; ++n) {
        const auto term = whole_term<K>(mean + load<V>(shift + point) + sd * rule.nodes[n],
                                        observed, prepared.items);
        value += rule.weights[n] * term.value;
        slope += rule.weights[n] * term.slope;
        curvature -= rule.weights[n] * rule.nodes[n] * term.slope;
      }
      means.set(row, point, value);
      if (!sites) continue;
      curvature /= sd;
      for (Index m = 0; m < feature_count; ++m)
        sites.set(m, point, curvature * features.get<V>(m, point));
      sites.set(feature_count, point, slope + curvature * mean);
      sites.set(feature_count + 1, point, abs(curvature) * load<V>(residuals + point));
    }
  }
};

}  // namespace cuelbo::kernels
