// Sequential Monte Carlo's particles, which stay in the back end's memory. Their coordinates are
// whitened, so the path runs from a standard normal: log pi = beta log p - (1 - beta) |x|^2 / 2.
#pragma once

#include "stages/batch.hpp"

namespace cuelbo::kernels {

struct Particles {
  Batch position;
  Batch slope;  ///< Of log p. It is absent if the model has no gradient.
  double* log_densities = nullptr;
};

template <class Real>
CUELBO_INLINE void copy_particle(const Particles& from, Index source, const Particles& to,
                                 Index place, Index rows) {
  to.log_densities[place] = from.log_densities[source];
  for (Index row = 0; row < rows; ++row) {
    to.position.set(row, place, from.position.get<Real>(row, source));
    if (from.slope) to.slope.set(row, place, from.slope.get<Real>(row, source));
  }
}

/// One leapfrog step of Hamiltonian Monte Carlo. With no slope, it is a random walk's proposal.
struct Leapfrog : DrawStage {
  double beta = 0;
  double kick = 1;  ///< The share of a step that the momentum takes first.
  Reals steps;      ///< For each particle.
  Reals scales;     ///< For each coordinate.
  Particles from;
  Batch momentum;
  Batch new_momentum;
  Batch new_position;

  template <class V>
  CUELBO_INLINE void at(Index draw) const {
    using Real = ScalarOf<V>;
    const V step = load<V>(steps.as<Real>() + draw);
    for (Index row = 0; row < rows; ++row) {
      const V length = step * scales.as<Real>()[row];
      const V x = from.position.get<V>(row, draw);
      V p = momentum.get<V>(row, draw);
      if (from.slope) {
        p += length * (static_cast<Real>(kick * beta) * from.slope.get<V>(row, draw) -
                       static_cast<Real>(kick * (1 - beta)) * x);
      }
      new_momentum.set(row, draw, p);
      new_position.set(row, draw, x + length * p);
    }
  }
};

/// Ends a trajectory with half a kick, and moves each particle there by Metropolis's rule.
struct AcceptMoves : DrawStage {
  static constexpr bool kInDouble = true;
  double beta = 0;
  Reals steps;
  Reals scales;
  const double* log_uniforms = nullptr;  ///< If absent, every move is taken.
  Batch first_momentum;
  Batch last_momentum;
  Particles proposed;
  Particles current;
  double* energy_errors = nullptr;  ///< NaN or infinite where the proposal has no density.
  double* log_ratios = nullptr;     ///< log p + |x|^2 / 2, after the move.

  template <class V, class Real>
  CUELBO_INLINE void at(Index first) const {
    for (Index draw = first; draw < at_most(first + kLanes<V>, draws); ++draw) {
      double kinetic = 0;
      double old_square = 0;
      double new_square = 0;
      for (Index row = 0; row < rows; ++row) {
        const auto x = static_cast<double>(proposed.position.get<Real>(row, draw));
        new_square += x * x;
        if (log_uniforms == nullptr) continue;
        const auto old = static_cast<double>(current.position.get<Real>(row, draw));
        old_square += old * old;
        if (!proposed.slope) continue;
        const double force = beta * proposed.slope.get<Real>(row, draw) - (1 - beta) * x;
        const auto start = static_cast<double>(first_momentum.get<Real>(row, draw));
        const double end = last_momentum.get<Real>(row, draw) +
                           0.5 * steps.as<Real>()[draw] * scales.as<Real>()[row] * force;
        kinetic += end * end - start * start;
      }
      if (log_uniforms != nullptr) {
        energy_errors[draw] = 0.5 * (kinetic + (1 - beta) * (new_square - old_square)) -
                              beta * (proposed.log_densities[draw] - current.log_densities[draw]);
        // A density of plus infinity is a fault of the model's, and no place to stay.
        if (!(log_uniforms[draw] < -energy_errors[draw] && energy_errors[draw] > -kInfinity))
          continue;
      }
      copy_particle<Real>(proposed, draw, current, draw, rows);
      log_ratios[draw] = proposed.log_densities[draw] + 0.5 * new_square;
    }
  }
};

/// Makes each particle a copy of its ancestor.
struct CopyAncestors : DrawStage {
  static constexpr bool kInDouble = true;
  const std::int32_t* ancestors = nullptr;
  Particles from;
  Particles to;

  template <class V, class Real>
  CUELBO_INLINE void at(Index first) const {
    for (Index draw = first; draw < at_most(first + kLanes<V>, draws); ++draw)
      copy_particle<Real>(from, ancestors[draw], to, draw, rows);
  }
};

}  // namespace cuelbo::kernels
