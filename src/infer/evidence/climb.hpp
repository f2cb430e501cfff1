#pragma once

#include "infer/evidence/log_density.hpp"

namespace cuelbo::detail {

inline constexpr int kUsualSteps = 250;

struct Peak {
  Vector place;
  double height = 0;
};

/// L-BFGS from each column of `starts`, all in one batch. The function should have about unit
/// scale. A climb arrives when its slope's norm is below `tolerance`. Starts that have no density,
/// or that are still climbing at the end, give no peak.
std::vector<Peak> climb_together(const BatchFunction& function, const Matrix& starts,
                                 double tolerance, int most_steps = kUsualSteps);

}  // namespace cuelbo::detail
