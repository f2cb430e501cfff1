// The effects given the scales: their Laplace approximation, and two ways to correct it.
#pragma once

#include <Eigen/SparseCholesky>

#include "infer/evidence/structure.hpp"

namespace cuelbo::detail {

/// At one value of the scales.
struct Laplace {
  Vector point;                         ///< All the unknowns, with the effects at their mode.
  double height = -kernels::kInfinity;  ///< The log density there, if the mode was found.
  Sparse factor{};                      ///< Of the effects' precision, lower triangular.

  bool arrived = false;  ///< Whether Newton's method converged. If not, this is its best point.

  [[nodiscard]] bool found() const { return std::isfinite(height); }
  /// The log of the normal's normaliser.
  [[nodiscard]] double log_volume() const;
};

class Conditionals {
 public:
  Conditionals(LogDensity& density, Structure structure, const Located& located);

  [[nodiscard]] const Structure& structure() const { return structure_; }
  [[nodiscard]] LogDensity& density() const { return density_; }
  /// Of one Laplace approximation, and of one solve with its factor, as in Density::cost.
  [[nodiscard]] double cost() const;
  [[nodiscard]] double solve_cost() const;

  /// One for each column of scales.
  std::vector<Laplace> approximate(const Matrix& scales);
  /// The same, from these values of all the unknowns.
  std::vector<Laplace> approximate_from(const Matrix& starts);
  /// Makes this the start of later approximations.
  void anchor(const Laplace& laplace);

 private:
  struct Newton;

  void step(std::span<Newton*> open);
  /// Gives the state its factor, from the slopes at its point and with each colour moved.
  bool factorise(Newton& state, const Eigen::Ref<const Matrix>& slopes, const Vector& steps);

  LogDensity& density_;
  Structure structure_;
  Vector anchor_;
  Vector sds_;  ///< Of each effect given all the rest, roughly.
  Eigen::SimplicialLLT<Sparse, Eigen::Upper, Eigen::NaturalOrdering<int>> cholesky_;
  double factor_size_ = 0;
  double factor_cost_ = 0;
};

}  // namespace cuelbo::detail
