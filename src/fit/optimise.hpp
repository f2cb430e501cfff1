#pragma once

#include "cuelbo/fit.hpp"
#include "estimate/session.hpp"
#include "families/normal.hpp"

namespace cuelbo::detail {

struct Optimum {
  Distribution q;
  Stop stop = Stop::converged;
  int iterations = 0;
  std::vector<double> trace{};
};

/// A model on a device, and how to fit it.
struct Job {
  Session& session;
  const Model& model;
  const FitOptions& options;
};

/// Maximises the ELBO of a mean-field or full-rank q by L-BFGS on fixed draws. `shape` is as for
/// Whitening.
Optimum maximise_elbo(const Job& job, Distribution start, const Matrix& shape = {});

/// Optimises the options' bound by Adam on fresh draws. The family must not be the softplus or the
/// symmetric one.
Optimum run_adam(const Job& job, Distribution start, const Matrix& shape);

/// A mixture with a component at each of the best modes that restarts around `fitted` can find.
Distribution start_mixture(const Job& job, const Normal& fitted);

}  // namespace cuelbo::detail
