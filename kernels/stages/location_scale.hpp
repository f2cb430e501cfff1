// The stages of families of the form z = mean + scale * base.
#pragma once

#include "math/elementary.hpp"
#include "stages/batch.hpp"

namespace cuelbo::kernels {

/// The sum of squares of rows [first, last) of a draw.
template <class V>
CUELBO_INLINE Like<double, V> squared_length(const Batch& batch, Index first, Index last,
                                             Index draw) {
  Like<double, V> sum{};
  for (Index row = first; row < last; ++row) {
    const V value = batch.get<V>(row, draw);
    sum += convert<double>(value * value);
  }
  return sum;
}

/// Starts each log weight at -log q(z) for a normal base.
struct NormalBase : DrawStage {
  Batch noise;
  double log_normaliser = 0;
  double* log_weights = nullptr;

  template <class V>
  CUELBO_INLINE void at(Index draw) const {
    store(log_weights + draw, 0.5 * squared_length<V>(noise, 0, rows, draw) + log_normaliser);
  }
};

/// Turns the noise into a multivariate t in place, using `degrees` further rows of it for the
/// chi-squared divisor, and starts each log weight at -log q(z).
struct StudentBase : DrawStage {
  Batch noise;
  Index degrees = 0;
  double log_normaliser = 0;
  double* log_weights = nullptr;

  template <class V>
  CUELBO_INLINE void at(Index draw) const {
    using Real = ScalarOf<V>;
    const V chi_squared = convert<Real>(squared_length<V>(noise, rows, rows + degrees, draw));
    const V stretch = sqrt(splat<V>(degrees) / chi_squared);
    for (Index row = 0; row < rows; ++row) noise.set(row, draw, noise.get<V>(row, draw) * stretch);
    const auto ratio = squared_length<V>(noise, 0, rows, draw) / static_cast<double>(degrees);
    const double power = 0.5 * static_cast<double>(degrees + rows);
    store(log_weights + draw, power * log1p(ratio) + log_normaliser);
  }
};

/// out = diag(scale) * in
struct ScaleRows : DrawStage {
  Reals scale;
  Batch in;
  Batch out;

  template <class V>
  CUELBO_INLINE void at(Index draw) const {
    for (Index row = 0; row < rows; ++row) {
      out.set(row, draw, in.get<V>(row, draw) * scale.as<ScalarOf<V>>()[row]);
    }
  }
};

}  // namespace cuelbo::kernels
