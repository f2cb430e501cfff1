#pragma once

#include "infer/evidence/log_density.hpp"

namespace cuelbo::detail {

struct ClimbLimits {
  double tolerance = 0.003;  ///< A climb arrives when its slope's norm is below this.
  int steps = 250;
  double home = 0;  ///< If the origin is a known peak: a climb that comes this near it is dropped.
};

struct Peak {
  Vector place;
  double height = 0;
};

/// L-BFGS from each column of `starts`, all in one batch. The function should have about unit
/// scale. Starts that have no density, or that are still climbing at the end, give no peak.
std::vector<Peak> climb_together(const BatchFunction& function, const Matrix& starts,
                                 const ClimbLimits& limits);

}  // namespace cuelbo::detail
