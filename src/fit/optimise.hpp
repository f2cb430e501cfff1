#pragma once

#include "cuelbo/fit.hpp"
#include "estimate/session.hpp"
#include "fit/normal.hpp"

namespace cuelbo::detail {

struct Optimum {
  Normal q;
  Stop stop = Stop::converged;
  std::vector<double> trace{};
};

/// Maximises the ELBO over a Gaussian family by L-BFGS on fixed draws. A mean-field q cannot whiten
/// its own mean, so that is whitened by `shape`, a Cholesky factor of the posterior's covariance.
Optimum maximise_elbo(Session& session, const Model& model, Family family, Normal start,
                      const Matrix& shape, const FitOptions& options);

}  // namespace cuelbo::detail
