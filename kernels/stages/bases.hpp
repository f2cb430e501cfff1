// Base distributions that turn noise into u. Each starts the log weights at -log q, and can give
// its `pull`, minus the gradient of its log density at u.
#pragma once

#include "math/special.hpp"
#include "stages/batch.hpp"
#include "stages/weights.hpp"

namespace cuelbo::kernels {

/// u is the noise itself, and so is its pull. With no rows, each log weight is just the constant.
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
/// chi-squared divisor.
struct StudentBase : DrawStage {
  static constexpr bool kInDouble = true;

  Batch noise;
  Index degrees = 0;
  double log_normaliser = 0;
  double* log_weights = nullptr;
  Batch pull;  ///< Optional.

  template <class V, class Real>
  CUELBO_INLINE void at(Index draw) const {
    const auto normal = [&](Index row) {
      return convert<double>(noise.get<Like<Real, V>>(row, draw));
    };
    V squares{};
    V chi_squared{};
    for (Index row = 0; row < rows; ++row) squares += normal(row) * normal(row);
    for (Index row = rows; row < rows + degrees; ++row) chi_squared += normal(row) * normal(row);
    const auto nu = static_cast<double>(degrees);
    const auto power = static_cast<double>(degrees + rows);
    const V stretch = sqrt(nu / chi_squared);
    const V stiffness = power / (nu * (1 + squares / chi_squared));
    for (Index row = 0; row < rows; ++row) {
      const V u = normal(row) * stretch;
      noise.set(row, draw, convert<Real>(u));
      if (pull) pull.set(row, draw, convert<Real>(u * stiffness));
    }
    store(log_weights + draw, 0.5 * power * log1p(squares / chi_squared) + log_normaliser);
  }
};

/// What a mixture's two stages share. Components are normals with diagonal scales.
struct MixtureState : DrawStage {
  Index components = 0;
  Reals weights;
  Reals log_peaks;  ///< log(weight / product of the scales)
  Reals means;      ///< Component after component, as are the scales.
  Reals scales;
  Batch noise;  ///< Its extra row chooses the component.
  Batch u;
  Batch responsibilities;
  Batch chosen;  ///< One row: the component's number.

  template <class V>
  [[nodiscard]] CUELBO_INLINE V standardised(Index component, Index row, Index draw) const {
    const Index at = component * rows + row;
    return (u.get<V>(row, draw) - means.as<ScalarOf<V>>()[at]) / scales.as<ScalarOf<V>>()[at];
  }
};

struct MixtureBase : MixtureState {
  double log_normaliser = 0;
  double* log_weights = nullptr;

  template <class V>
  CUELBO_INLINE void at(Index draw) const {
    choose<V>(draw);
    V peak = splat<V>(-kInfinity);
    for (Index c = 0; c < components; ++c) {
      V log_density = splat<V>(log_peaks.as<ScalarOf<V>>()[c]);
      for (Index row = 0; row < rows; ++row) {
        const V r = standardised<V>(c, row, draw);
        log_density -= r * r * ScalarOf<V>(0.5);
      }
      responsibilities.set(c, draw, log_density);
      peak = at_least(peak, log_density);
    }
    V total{};
    for (Index c = 0; c < components; ++c) total += decay(peak - responsibilities.get<V>(c, draw));
    for (Index c = 0; c < components; ++c) {
      responsibilities.set(c, draw, decay(peak - responsibilities.get<V>(c, draw)) / total);
    }
    fill<V>(log_weights + draw, log_normaliser);
    add_to(log_weights + draw, -peak - log(total));
  }

 private:
  template <class V>
  CUELBO_INLINE void choose(Index draw) const {
    using Real = ScalarOf<V>;
    const V normal = noise.get<V>(rows, draw);
    const V tail = normal_tail_factor(abs(normal)) * decay(normal * normal * Real(0.5));
    const V uniform = normal < 0 ? tail : 1 - tail;
    V component{};
    Real below = 0;
    for (Index c = 0; c < components; below += weights.as<Real>()[c++]) {
      const auto reached = uniform >= below;
      component = reached ? splat<V>(c) : component;
      for (Index row = 0; row < rows; ++row) {
        const V own = noise.get<V>(row, draw) * scales.as<Real>()[c * rows + row] +
                      means.as<Real>()[c * rows + row];
        u.set(row, draw, c == 0 ? own : reached ? own : u.get<V>(row, draw));
      }
    }
    chosen.set(0, draw, component);
  }
};

/// Sets the pull, and each draw's share of the gradient in the logits, means and log scales. The
/// choice of component has no path, so the logits always take a score-function gradient.
struct MixtureGradient : MixtureState {
  Batch coefficients;
  Batch cotangent;  ///< The model's gradient in u, already weighted.
  Batch pull;
  Batch shares;

  template <class V>
  CUELBO_INLINE void at(Index draw) const {
    using Real = ScalarOf<V>;
    const V path = coefficients.get<V>(kPathRow, draw);
    const V score = coefficients.get<V>(kScoreRow, draw);
    for (Index c = 0; c < components; ++c) {
      shares.set(c, draw,
                 coefficients.get<V>(kChoiceRow, draw) *
                     (responsibilities.get<V>(c, draw) - weights.as<Real>()[c]));
    }
    for (Index row = 0; row < rows; ++row) {
      V own_pull{};
      for (Index c = 0; c < components; ++c) {
        own_pull += responsibilities.get<V>(c, draw) * standardised<V>(c, row, draw) /
                    scales.as<Real>()[c * rows + row];
      }
      pull.set(row, draw, own_pull);
      const V along = cotangent.get<V>(row, draw) + path * own_pull;
      for (Index c = 0; c < components; ++c) {
        const Index at = c * rows + row;
        const Real scale = scales.as<Real>()[at];
        const V r = standardised<V>(c, row, draw);
        const V moved = chosen.get<V>(0, draw) == splat<V>(c) ? along : V{};
        const V scored = score * responsibilities.get<V>(c, draw);
        shares.set(components + at, draw, moved + scored * r / scale);
        shares.set(components * (rows + 1) + at, draw, moved * r * scale + scored * (r * r - 1));
      }
    }
  }
};

}  // namespace cuelbo::kernels
