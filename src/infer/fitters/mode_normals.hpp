#pragma once

#include "infer/common/latent_field.hpp"

namespace cuelbo::detail {

/// A mode this far below the highest is left out.
inline constexpr double kNegligibleNats = 12;

/// Gives minus the Hessian of the log density at a mode, as a lower triangle.
using CurvatureAt = std::function<Matrix(const Vector& z)>;

struct FoundMode {
  Vector z;
  double value = 0;
};

/// Laplace's approximation at each distinct mode, the heaviest first and with a weight of 1.
std::vector<WeightedNormal> normals_at(std::span<const FoundMode> modes,
                                       const CurvatureAt& curvature_at);

}  // namespace cuelbo::detail
