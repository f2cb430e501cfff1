#pragma once

#include <functional>
#include <optional>

#include "base/linear_algebra.hpp"

namespace cuelbo::detail {

/// Gives the loss at a point and sets its gradient, or gives nothing to end the descent.
using Loss = std::function<std::optional<double>(const Vector& x, Vector& gradient)>;

/// Runs L-BFGS from 0, until the gradient's norm is below `tolerance`. However it ends, the loss
/// has seen every point, so it is for the loss to keep the best.
void descend(const Loss& loss, Eigen::Index size, int iterations, double tolerance);

}  // namespace cuelbo::detail
