#include "base/hermite.hpp"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <utility>

#include "base/linear_algebra.hpp"

namespace cuelbo::detail {

NormalRule gauss_hermite(std::int64_t nodes) {
  // The nodes are the eigenvalues of the Hermite polynomials' recurrence (Golub and Welsch 1969).
  Eigen::SelfAdjointEigenSolver<Matrix> solver;
  const Vector roots = Vector::LinSpaced(nodes, 0, static_cast<double>(nodes - 1)).cwiseSqrt();
  solver.computeFromTridiagonal(Vector::Zero(nodes), roots.tail(nodes - 1), Eigen::EigenvaluesOnly);
  std::vector<double> points = flatten(solver.eigenvalues());
  std::ranges::sort(points, {}, [](double x) { return std::abs(x); });
  std::vector<double> weights;
  for (const double x : points) {
    // From the recurrence, as an eigenvector would lose the digits of the tiny ones.
    double before = 0;
    double now = 1;
    double squares = 1;
    for (Eigen::Index n = 1; n < nodes; ++n) {
      before = std::exchange(now, (x * now - roots[n - 1] * before) / roots[n]);
      squares += now * now;
    }
    weights.push_back(1 / squares);
  }
  return {points, weights};
}

}  // namespace cuelbo::detail
