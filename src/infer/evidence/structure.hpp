// Finds a few unknowns, the scales, given which the rest, the effects, are normal or at least
// sparsely linked. It reads the structure off the gradient, so it serves callbacks too.
#pragma once

#include <Eigen/SparseCore>

#include "infer/evidence/log_density.hpp"

namespace cuelbo::detail {

using Sparse = Eigen::SparseMatrix<double>;

struct Structure {
  std::vector<Index> scales;
  /// In an order that keeps their Hessian's Cholesky factor sparse.
  std::vector<Index> effects;
  bool normal = false;  ///< Whether the log density is quadratic in the effects.

  /// The upper triangle of the effects' Hessian.
  Sparse pattern;
  /// Effects of one colour share no neighbour, so one gradient with them all moved gives their
  /// columns (Curtis, Powell and Reid 1974).
  std::vector<Index> colours;
  Index colour_count = 0;
  /// Whether an effect is linked to so many that it has a colour to itself, and its row is taken
  /// from its column.
  std::vector<bool> is_hub;

  [[nodiscard]] bool separable() const { return pattern.nonZeros() == pattern.rows(); }
};

std::optional<Structure> find_structure(LogDensity& density, const Located& located, Random random);

}  // namespace cuelbo::detail
