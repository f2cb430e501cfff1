#pragma once

#include <cstddef>
#include <vector>

#include "cuelbo/cuelbo.hpp"

namespace cuelbo::bench {

struct Problem {
  Model model;
  Approximation q;
};

struct Simulated {
  std::vector<double> predictors;  ///< Row after row.
  std::vector<double> coefficients;
  std::vector<double> response;
};

/// Standard normal predictors, whose linear predictor has a variance of about 1.
Simulated simulate_regression(Likelihood likelihood, std::size_t rows, std::size_t features);

/// Simulated data, with a q near the posterior, so that draws land where they would during a fit.
Problem regression_problem(Likelihood likelihood, std::size_t rows, std::size_t features,
                           Family family);

/// Independent normals of different means and scales, under a standard normal q.
Problem gaussian_problem(std::size_t dim);

}  // namespace cuelbo::bench
