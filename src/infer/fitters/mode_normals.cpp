#include "infer/fitters/mode_normals.hpp"

#include <Eigen/Eigenvalues>
#include <algorithm>

namespace cuelbo::detail {

std::vector<WeightedNormal> normals_at(std::span<const FoundMode> modes,
                                       const CurvatureAt& curvature_at) {
  constexpr double kSamePlace = 0.3;
  // A flat direction is no wider than a prior would let it be.
  constexpr double kLeastCurvature = 0.25;
  std::vector<WeightedNormal> normals;
  for (const FoundMode& mode : modes) {
    if (std::ranges::any_of(normals, [&](const WeightedNormal& own) {
          return (own.mean - mode.z).norm() < kSamePlace;
        }))
      continue;
    const Eigen::SelfAdjointEigenSolver<Matrix> axes(curvature_at(mode.z));
    const Vector variances = axes.eigenvalues().cwiseMax(kLeastCurvature).cwiseInverse();
    normals.push_back({.weight = mode.value + 0.5 * variances.array().log().sum(),
                       .mean = mode.z,
                       .covariance = axes.eigenvectors() * variances.asDiagonal() *
                                     axes.eigenvectors().transpose()});
  }
  std::ranges::stable_sort(normals, std::greater(), &WeightedNormal::weight);
  const double heaviest = normals[0].weight;
  for (WeightedNormal& own : normals) own.weight = std::exp(own.weight - heaviest);
  return normals;
}

}  // namespace cuelbo::detail
