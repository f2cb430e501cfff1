#pragma once

#include "infer/fitters/optimise.hpp"

namespace cuelbo::detail {

struct NewtonFit {
  Normal correlated;  ///< The best normal, or the nearest to it that was reached.
  bool converged = false;
  /// The best q of the family that was asked for, if it was found.
  std::optional<Optimum> optimum{};
  std::optional<Estimate> elbo{};  ///< Its ELBO, if quadrature could give that.
};

/// Fits normals with no draws, if the model is Expandable. `family` is the mean-field or full-rank
/// one if its ELBO is to be maximised.
std::optional<NewtonFit> fit_by_newton(const Job& job, std::optional<Family> family);

}  // namespace cuelbo::detail
