#include "base/triangles.hpp"

#include <Eigen/Cholesky>
#include <Eigen/QR>

#include "base/interrupt.hpp"

namespace cuelbo::detail {
namespace {

/// Calls visit(first, count) for each panel of rows or columns.
template <class Visit>
void for_each_panel(Eigen::Index size, const Visit& visit) {
  constexpr Eigen::Index kPanel = 96;
  for (Eigen::Index first = 0; first < size; first += kPanel) {
    allow_interrupt();
    visit(first, std::min(kPanel, size - first));
  }
}

}  // namespace

std::optional<Matrix> cholesky_of(Matrix symmetric, double least_share) {
  allow_interrupt();
  const Vector least = least_share * symmetric.diagonal();
  const Eigen::LLT<Eigen::Ref<Matrix>> in_place(symmetric);
  if (in_place.info() != Eigen::Success ||
      !(symmetric.diagonal().array().square() > least.array()).all())
    return {};
  symmetric.triangularView<Eigen::StrictlyUpper>().setZero();
  return symmetric;
}

Matrix inverse_of(const Matrix& lower) {
  Matrix inverse = Matrix::Identity(lower.rows(), lower.rows());
  for_each_panel(lower.rows(), [&](Eigen::Index first, Eigen::Index count) {
    const Eigen::Index rest = lower.rows() - first;
    lower.bottomRightCorner(rest, rest)
        .triangularView<Eigen::Lower>()
        .solveInPlace(inverse.block(first, first, rest, count));
  });
  return inverse;
}

Matrix product_of(const Matrix& left, const Matrix& right) {
  return left.triangularView<Eigen::Lower>() * right;
}

Matrix gram_of(const Matrix& lower) {
  Matrix gram = Matrix::Zero(lower.rows(), lower.rows());
  for_each_panel(lower.rows(), [&](Eigen::Index first, Eigen::Index count) {
    const Eigen::Index end = first + count;
    gram.topLeftCorner(end, end).selfadjointView<Eigen::Lower>().rankUpdate(
        lower.block(first, 0, count, end).transpose());
  });
  return gram.selfadjointView<Eigen::Lower>();
}

Matrix root_of_gram(const Matrix& lower) {
  if (std::optional<Matrix> root = cholesky_of(gram_of(lower), 1e3 * kLeastPivotShare))
    return std::move(*root);
  const Matrix upper = lower.householderQr().matrixQR().triangularView<Eigen::Upper>();
  return upper.transpose() * upper.diagonal().cwiseSign().asDiagonal();
}

}  // namespace cuelbo::detail
