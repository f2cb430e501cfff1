#include "infer/evidence/effects_quadrature.hpp"

#include <boost/math/special_functions/chebyshev.hpp>
#include <numbers>

namespace cuelbo::detail {
namespace {

constexpr Index kSlopeNodes = 32;
constexpr Index kGridCells = 48;
/// In nats below an effect's mode: where its range may end, and where it is moved to if it does
/// not.
constexpr double kLeastDrop = 18;
constexpr double kMostDrop = 150;
constexpr double kAimedDrop = 26;

/// The middle of a cell, on (-1, 1).
double cell_middle(double cell) { return (2 * cell + 1) / kGridCells - 1; }

double sum_series(const double* series, double x) {
  return boost::math::chebyshev_clenshaw_recurrence(series, kSlopeNodes + 1, x);
}

/// By how much to stretch one side of a range. It walks out from the mode by trapezoids, which
/// unlike a polynomial cannot be misled by a wall.
double stretch_for(const Vector& nodes, const double* slopes, double mode, double half_width,
                   double side) {
  double drop = 0;
  double last = mode;
  double last_slope = 0;
  double aimed = 0;
  for (Index i = 0; i < kSlopeNodes; ++i) {
    const Index node = side > 0 ? i : kSlopeNodes - 1 - i;
    if ((nodes[node] - mode) * side <= 0) continue;
    drop -= (slopes[node] + last_slope) / 2 * (nodes[node] - last) * half_width;
    last = nodes[node];
    last_slope = slopes[node];
    if (aimed == 0 && !(drop < kAimedDrop)) aimed = (last - mode) / (side - mode);
  }
  if (drop < kLeastDrop) return 1.5;
  return drop < kMostDrop ? 1 : std::min(aimed, 0.9);
}

}  // namespace

EffectsQuadrature::EffectsQuadrature(Conditionals& conditionals)
    : conditionals_(conditionals),
      reaches_(Matrix::Constant(2, size_of(conditionals.structure().effects), 7.5)),
      nodes_(kSlopeNodes),
      integrals_(Matrix::Zero(kSlopeNodes + 1, kSlopeNodes)),
      grid_(kGridCells, kSlopeNodes + 1) {
  for (Index i = 0; i < kSlopeNodes; ++i) {
    const double angle = std::numbers::pi * (1 - (static_cast<double>(i) + 0.5) / kSlopeNodes);
    nodes_[i] = std::cos(angle);
    const auto term = [&](Index n) {
      return n < kSlopeNodes ? 2.0 / kSlopeNodes * std::cos(static_cast<double>(n) * angle) : 0;
    };
    for (Index n = 1; n <= kSlopeNodes; ++n)
      integrals_(n, i) = (term(n - 1) - term(n + 1)) / static_cast<double>(2 * n);
  }
  for (Index cell = 0; cell < kGridCells; ++cell) {
    for (Index n = 0; n <= kSlopeNodes; ++n)
      grid_(cell, n) =
          std::cos(static_cast<double>(n) * std::acos(cell_middle(static_cast<double>(cell))));
  }
}

double EffectsQuadrature::cost() const {
  return kSlopeNodes * conditionals_.density().cost() + 1e4 * static_cast<double>(reaches_.cols());
}

EffectsQuadrature::Result EffectsQuadrature::integrate(const Laplace& laplace, Random& random,
                                                       bool learns) {
  constexpr int kMostRounds = 10;
  Result result;
  result.draw = laplace.point;
  const std::vector<Index>& effects = conditionals_.structure().effects;
  const Index count = size_of(effects);
  const Vector sds = Vector(laplace.factor.diagonal()).cwiseInverse();
  Matrix reaches = reaches_;
  Vector half_widths(count);
  Vector modes(count);  // on (-1, 1)
  Matrix slopes;
  for (int round = 0; round < kMostRounds && !result.covered; ++round) {
    Matrix points = laplace.point.replicate(1, kSlopeNodes);
    for (Index j = 0; j < count; ++j) {
      half_widths[j] = sds[j] * reaches.col(j).mean();
      modes[j] = (reaches(0, j) - reaches(1, j)) / reaches.col(j).sum();
      for (Index i = 0; i < kSlopeNodes; ++i)
        points(effects[to_size(j)], i) += half_widths[j] * (nodes_[i] - modes[j]);
    }
    slopes = conditionals_.density()(points, true).slopes(effects, Eigen::all).transpose();
    result.covered = true;
    for (Index side = 0; side < reaches.size(); ++side) {
      const Index j = side / 2;
      const double stretch = stretch_for(nodes_, slopes.col(j).data(), modes[j], half_widths[j],
                                         side % 2 == 0 ? -1 : 1);
      reaches(side) *= stretch;
      result.covered = result.covered && stretch == 1;
    }
  }
  // With room to spare, so that nearby scales need one round.
  if (learns) reaches_ = 1.1 * reaches;
  if (!slopes.allFinite()) return result;

  const Matrix series = integrals_ * slopes * half_widths.asDiagonal();
  result.log_integral = result.expected = laplace.height;
  Eigen::Array<double, kGridCells, 1> masses;
  for (Index j = 0; j < count; ++j) {
    const double at_mode = sum_series(series.col(j).data(), modes[j]);
    masses.matrix().noalias() = grid_ * series.col(j);
    masses = (masses - at_mode).min(50).exp();
    result.log_integral += std::log(masses.sum() * 2 / kGridCells * half_widths[j]);
    Index cell = 0;
    for (double left = random.uniform() * masses.sum();
         cell + 1 < kGridCells && left > masses[cell]; ++cell)
      left -= masses[cell];
    // A cell's mass is that at its middle, so a draw spread over the cell would be too wide.
    const double x = cell_middle(static_cast<double>(cell));
    result.draw[effects[to_size(j)]] += half_widths[j] * (x - modes[j]);
    result.expected += sum_series(series.col(j).data(), x) - at_mode;
  }
  return result;
}

}  // namespace cuelbo::detail
