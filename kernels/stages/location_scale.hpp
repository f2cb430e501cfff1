// The stages of families of the form z = mean + scale * base.
#pragma once

#include "math/elementary.hpp"
#include "stages/batch.hpp"

namespace cuelbo::kernels {

/// Starts each log weight at -log q(z) for a normal base.
struct NormalBase : DrawStage {
  Batch noise;
  double log_normaliser = 0;
  double* log_weights = nullptr;

  template <class V>
  CUELBO_INLINE void at(Index draw) const {
    fill<V>(log_weights + draw, log_normaliser);
    add_rows_to<V>(log_weights + draw, 0, rows, [&](Index row) {
      const V value = noise.get<V>(row, draw);
      return value * value * ScalarOf<V>(0.5);
    });
  }
};

/// Turns the noise into a multivariate t in place, using `degrees` further rows of it for the
/// chi-squared divisor, and starts each log weight at -log q(z).
struct StudentBase : DrawStage {
  static constexpr bool kInDouble = true;

  Batch noise;
  Index degrees = 0;
  double log_normaliser = 0;
  double* log_weights = nullptr;

  template <class V, class Real>
  CUELBO_INLINE void at(Index draw) const {
    const auto normal = [&](Index row) {
      return convert<double>(noise.get<Like<Real, V>>(row, draw));
    };
    V chi_squared{};
    for (Index row = rows; row < rows + degrees; ++row) chi_squared += normal(row) * normal(row);
    const V stretch = sqrt(static_cast<double>(degrees) / chi_squared);
    V squares{};
    for (Index row = 0; row < rows; ++row) {
      squares += normal(row) * normal(row);
      noise.set(row, draw, convert<Real>(normal(row) * stretch));
    }
    const double power = 0.5 * static_cast<double>(degrees + rows);
    store(log_weights + draw, power * log1p(squares / chi_squared) + log_normaliser);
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
