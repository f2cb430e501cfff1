// The stages of a network whose weights are independent normals. Each row of the data draws its own
// sums of weights, and never the weights themselves (Kingma, Salimans and Welling 2015).
#pragma once

#include "likelihoods/prior_density.hpp"
#include "neural/layers.hpp"
#include "neural/outputs.hpp"

namespace cuelbo::kernels {

/// The activation. Unbounded units make curves by cancelling each other, which independent weights
/// cannot do.
template <class V>
CUELBO_INLINE V tanh(V x) {
  const V fall = decay(2 * abs(x));
  const V size = divide(1 - fall, 1 + fall);
  return x < 0 ? -size : size;
}

/// out = in^2, or exp(in)^2.
struct Square : CellStage {
  Batch in;
  Batch out;
  bool logs = false;

  template <class V>
  CUELBO_INLINE void at(Index row, Index draw) const {
    const V x = in.get<V>(row, draw);
    out.set(row, draw, logs ? exp(x + x) : x * x);
  }
};

/// Replaces each mean by a draw, and each variance by that draw's derivative in it.
struct SampleUnits : CellStage {
  Batch means;
  Batch variances;
  Batch noise;
  Batch squares{};  ///< If given, the draw goes through tanh, and its square goes here.

  template <class V>
  CUELBO_INLINE void at(Index row, Index draw) const {
    const V sd = sqrt(at_least(variances.get<V>(row, draw), splat<V>(1e-30)));
    const V epsilon = noise.get<V>(row, draw);
    V value = means.get<V>(row, draw) + sd * epsilon;
    variances.set(row, draw, epsilon / (sd + sd));
    if (squares) {
      value = tanh(value);
      squares.set(row, draw, value * value);
    }
    means.set(row, draw, value);
  }
};

/// The reverse of SampleUnits. It leaves the slopes in the means and in the variances.
struct SampleUnitsBackward : CellStage {
  Batch slopes;           ///< Comes with those in the values,
  Batch variances;        ///< and this as SampleUnits left it.
  Batch values{};         ///< If they went through tanh,
  Batch square_slopes{};  ///< with the slopes in their squares.

  template <class V>
  CUELBO_INLINE void at(Index row, Index draw) const {
    V slope = slopes.get<V>(row, draw);
    if (values) {
      const V value = values.get<V>(row, draw);
      slope = (slope + 2 * value * square_slopes.get<V>(row, draw)) * (1 - value * value);
      slopes.set(row, draw, slope);
    }
    variances.set(row, draw, slope * variances.get<V>(row, draw));
  }
};

/// Each row's log likelihood, but for constants, and its slopes. There is one output, or one for
/// each class.
struct OutputLikelihood : DrawStage {
  bool categorical = false;
  AnyKernel kernel;  ///< Unless it is categorical.
  Batch observed;    ///< The anchor, and then a Row. A class's number is a Row's first.
  Batch outputs;
  Batch slopes;
  PerExtra<Batch> log_extras{};
  PerExtra<Batch> extra_slopes{};
  double* values = nullptr;

  template <class V>
  CUELBO_INLINE void at(Index draw) const {
    fill<V>(values + draw, 0);
    if (categorical) return add_to(values + draw, classify(draw, observed.get<V>(1, draw)));
    kernel.visit([&](auto chosen) { add_term<decltype(chosen), V>(draw); });
  }

 private:
  template <class K, class V>
  CUELBO_INLINE void add_term(Index draw) const {
    Extras<K, V> logs{};
    Extras<K, V> prepared{};
    for (int k = 0; k < kExtraCount<K>; ++k) {
      logs[k] = log_extras[k].template get<V>(0, draw);
      prepared[k] = kHasScale<K> && k == 0 ? exp(-logs[k]) : moderate(exp(logs[k]));
    }
    const auto term = output_term<K>(outputs.get<V>(0, draw) - observed.get<V>(0, draw),
                                     {observed.get<V>(1, draw), observed.get<V>(2, draw)},
                                     prepared.items, logs.items);
    slopes.set(0, draw, term.slope);
    for (int k = 0; k < kExtraCount<K>; ++k) extra_slopes[k].set(0, draw, term.extra_slopes[k]);
    add_to(values + draw, term.value);
  }

  template <class V>
  [[nodiscard]] CUELBO_INLINE V classify(Index draw, V chosen) const {
    V peak = outputs.get<V>(0, draw);
    for (Index row = 1; row < rows; ++row) peak = at_least(outputs.get<V>(row, draw), peak);
    V total{};
    for (Index row = 0; row < rows; ++row) total += decay(peak - outputs.get<V>(row, draw));
    V value = -log(total);
    for (Index row = 0; row < rows; ++row) {
      const V below = peak - outputs.get<V>(row, draw);
      const V hit = chosen == splat<V>(row) ? splat<V>(1) : V{};
      value -= hit * below;
      slopes.set(row, draw, hit - decay(below) / total);
    }
    return value;
  }
};

/// Turns a minibatch's slopes in the weights' means and variances into the ELBO's in their means
/// and log sds, by adding those of the prior and the entropy.
struct AddPrior : CellStage {
  double multiplier = 1;               ///< All the rows, over those in the minibatch.
  const double* precisions = nullptr;  ///< One for each row.
  /// Whether the weight is the log of an extra, which has `extra_prior` and no precision.
  bool is_extra = false;
  PriorDensity extra_prior;
  Batch means;
  Batch variances;
  Batch mean_slopes;
  Batch spread_slopes;

  template <class V>
  CUELBO_INLINE void at(Index row, Index draw) const {
    const V mean = means.get<V>(row, draw);
    const V variance = variances.get<V>(row, draw);
    const V precision = splat<V>(precisions[row]);
    const ExpectedLogDensity<V> prior =
        is_extra ? extra_prior.expected(mean, variance)
                 : ExpectedLogDensity<V>{V{}, -precision * mean, -precision / 2};
    const V times = splat<V>(multiplier);
    mean_slopes.set(row, draw, times * mean_slopes.get<V>(row, draw) + prior.mean_slope);
    spread_slopes.set(
        row, draw,
        1 + 2 * variance * (times * spread_slopes.get<V>(row, draw) + prior.variance_slope));
  }
};

}  // namespace cuelbo::kernels
