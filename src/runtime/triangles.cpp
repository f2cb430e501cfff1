#include "runtime/triangles.hpp"

#include <Eigen/Cholesky>
#include <Eigen/QR>

#include "base/interrupt.hpp"
#include "runtime/backend.hpp"

namespace cuelbo::detail {
namespace {

using Block = Eigen::Ref<const Matrix>;
constexpr Index kPanel = 96;

/// Calls visit(first, count) for each panel of rows or columns from `begin` on.
template <class Visit>
void for_each_panel(Index begin, Index size, const Visit& visit) {
  for (Index first = begin; first < size; first += kPanel) {
    allow_interrupt();
    visit(first, std::min(kPanel, size - first));
  }
}

/// By the CPU's kernel. Eigen's would use only the instructions that every processor has.
Matrix times(const Block& left, const Matrix& right) {
  const Index stride = kernels::round_up(left.rows(), kernels::kDrawPadding);
  Matrix in = Matrix::Zero(stride, left.cols());
  in.topRows(left.rows()) = left;
  Matrix out(stride, right.cols());
  make_host_backend()->run(kernels::Multiply{left.rows(),
                                             right.cols(),
                                             right.rows(),
                                             {const_cast<double*>(right.data())},
                                             false,
                                             {{in.data()}, stride},
                                             {{out.data()}, stride}});
  return out.topRows(left.rows());
}

}  // namespace

std::optional<Matrix> cholesky_of(Matrix symmetric, double least_share) {
  const Index size = symmetric.rows();
  const Vector least = least_share * symmetric.diagonal();
  bool positive = true;
  for_each_panel(0, size, [&](Index first, Index count) {
    if (!positive) return;
    if (first > 0) {
      const Matrix done = symmetric.block(first, 0, count, first).transpose();
      for_each_panel(first, size, [&](Index row, Index rows) {
        symmetric.block(row, first, rows, count) -=
            times(symmetric.block(row, 0, rows, first), done);
      });
    }
    Eigen::Ref<Matrix> corner = symmetric.block(first, first, count, count);
    positive = Eigen::LLT<Eigen::Ref<Matrix>>(corner).info() == Eigen::Success;
    corner.transpose().triangularView<Eigen::Upper>().solveInPlace<Eigen::OnTheRight>(
        symmetric.block(first + count, first, size - first - count, count));
  });
  if (!positive || !(symmetric.diagonal().array().square() > least.array()).all()) return {};
  symmetric.triangularView<Eigen::StrictlyUpper>().setZero();
  return symmetric;
}

Matrix inverse_of(const Matrix& lower) {
  const Index size = lower.rows();
  Matrix inverse = Matrix::Identity(size, size);
  for_each_panel(0, size, [&](Index first, Index count) {
    for_each_panel(first, size, [&](Index row, Index rows) {
      auto own = inverse.block(row, first, rows, count);
      if (row > first) {
        own = -times(lower.block(row, first, rows, row - first),
                     inverse.block(first, first, row - first, count));
      }
      lower.block(row, row, rows, rows).triangularView<Eigen::Lower>().solveInPlace(own);
    });
  });
  return inverse;
}

Matrix product_of(const Matrix& left, const Matrix& right) {
  return left.triangularView<Eigen::Lower>() * right;
}

Matrix gram_of(const Matrix& lower) {
  const Index size = lower.rows();
  Matrix gram(size, size);
  for_each_panel(0, size, [&](Index row, Index rows) {
    const Matrix left = lower.block(row, row, size - row, rows).transpose();
    for_each_panel(0, row + rows, [&](Index first, Index count) {
      const Matrix own = times(left, lower.block(row, first, size - row, count));
      gram.block(row, first, rows, count) = own;
      gram.block(first, row, count, rows) = own.transpose();
    });
  });
  return gram;
}

Matrix root_of_gram(const Matrix& lower) {
  // A column's squares may be out of range.
  const Vector units = lower.cwiseAbs().colwise().maxCoeff();
  const Matrix scaled = lower * units.cwiseInverse().asDiagonal();
  std::optional<Matrix> root = cholesky_of(gram_of(scaled), 1e3 * kLeastPivotShare);
  if (!root) {
    const Matrix upper = scaled.householderQr().matrixQR().triangularView<Eigen::Upper>();
    root = upper.transpose() * upper.diagonal().cwiseSign().asDiagonal();
  }
  return units.asDiagonal() * *root;
}

}  // namespace cuelbo::detail
