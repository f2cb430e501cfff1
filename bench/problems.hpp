#pragma once

#include <cstddef>

#include "cuelbo/cuelbo.hpp"

namespace cuelbo::bench {

struct Problem {
  Model model;
  Approximation q;
};

/// Simulated data, with a q near the posterior, so that draws land where they would during a fit.
Problem regression_problem(Likelihood likelihood, std::size_t rows, std::size_t features,
                           Family family);

/// Independent normals of different means and scales, under a standard normal q.
Problem gaussian_problem(std::size_t dim);

}  // namespace cuelbo::bench
