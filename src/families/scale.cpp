#include "families/scale.hpp"

#include <Eigen/LU>

namespace cuelbo::detail {
namespace {

double log_abs_determinant(const Matrix& matrix) {
  return matrix.partialPivLu().matrixLU().diagonal().array().abs().log().sum();
}

}  // namespace

Vector pack_triangle(const Vector& diagonal, const Matrix& triangle) {
  const Index dim = diagonal.size();
  Vector packed(dim * (dim + 1) / 2);
  packed.head(dim) = diagonal;
  for (Index i = 1, at = dim; i < dim; at += i++) packed.segment(at, i) = triangle.row(i).head(i);
  return packed;
}

Matrix unpack_triangle(const Eigen::Ref<const Vector>& packed, Index dim) {
  Matrix triangle = packed.head(dim).asDiagonal();
  for (Index i = 1, at = dim; i < dim; at += i++) triangle.row(i).head(i) = packed.segment(at, i);
  return triangle;
}

Matrix Linear::dense() const {
  if (left.size() == 0) return diagonal.asDiagonal();
  if (right.size() == 0) return left;
  return left * right + Matrix(diagonal.asDiagonal());
}

Linear Linear::transposed() const {
  if (right.size() == 0) return {diagonal, left.transpose()};
  return {diagonal, right.transpose(), left.transpose()};
}

Vector Linear::row_norms() const {
  if (left.size() == 0) return diagonal;
  if (right.size() == 0) return left.rowwise().norm();
  const Matrix cross =
      left * (right * right.transpose()) + 2 * diagonal.asDiagonal() * right.transpose();
  return (diagonal.cwiseAbs2() + left.cwiseProduct(cross).rowwise().sum()).cwiseSqrt();
}

Scale::Scale(const Distribution& q)
    : form_(q.traits().scale), dim_(q.dim()), parameters_(as_vector(q.scale_parameters())) {
  const auto first = parameters_.head(dim_).array();
  if (form_ == ScaleForm::softplus_diagonal) {
    matrix_.diagonal = first.max(0) + (-first.abs()).exp().log1p();
  } else if (form_ == ScaleForm::cholesky || form_ == ScaleForm::symmetric) {
    matrix_.lower = form_ == ScaleForm::cholesky;
    matrix_.left = unpack_triangle(parameters_, dim_);
    if (!matrix_.lower) matrix_.left += matrix_.left.transpose().eval();
    matrix_.left.diagonal() = first.exp();
  } else {
    matrix_.diagonal = first.exp();
  }
  if (form_ == ScaleForm::low_rank) {
    matrix_.right = as_columns(q.scale_parameters().subspan(to_size(dim_)), q.size());
    matrix_.left = matrix_.diagonal.asDiagonal() * matrix_.right.transpose();
  }
}

Matrix Scale::capacitance() const {
  const Matrix& right = matrix_.right;
  return Matrix::Identity(right.rows(), right.rows()) + right * right.transpose();
}

Linear Scale::inverse_transposed() const {
  if (form_ == ScaleForm::cholesky) {
    return {{},
            matrix_.left.triangularView<Eigen::Lower>()
                .solve(Matrix::Identity(dim_, dim_))
                .transpose()};
  }
  if (form_ == ScaleForm::symmetric) return {{}, matrix_.left.inverse()};
  const Vector inverse = matrix_.diagonal.cwiseInverse();
  if (form_ != ScaleForm::low_rank) return {inverse};
  return {inverse, -(inverse.asDiagonal() * matrix_.right.transpose() * capacitance().inverse()),
          matrix_.right};
}

double Scale::log_determinant() const {
  if (form_ == ScaleForm::symmetric) return log_abs_determinant(matrix_.left);
  if (form_ == ScaleForm::softplus_diagonal) return matrix_.diagonal.array().log().sum();
  return parameters_.head(dim_).sum() +
         (form_ == ScaleForm::low_rank ? log_abs_determinant(capacitance()) : 0);
}

ScaleSums Scale::sums_of(const Matrix& dense_gradient) const {
  if (form_ != ScaleForm::low_rank) return {dense_gradient.diagonal(), dense_gradient};
  return {dense_gradient.diagonal(), dense_gradient * matrix_.right.transpose(),
          dense_gradient.transpose() * matrix_.left};
}

Vector Scale::chain(ScaleSums sums, double entropy) const {
  const auto d = matrix_.diagonal.array();
  switch (form_) {
    case ScaleForm::log_diagonal:
      return sums.diagonal.array() * d + entropy;
    case ScaleForm::softplus_diagonal:
      return (sums.diagonal.array() + entropy / d) / (1 + (-parameters_.array()).exp());
    case ScaleForm::cholesky:
      return pack_triangle(
          sums.whole.diagonal().cwiseProduct(matrix_.left.diagonal()).array() + entropy,
          sums.whole);
    case ScaleForm::symmetric:
      sums.whole += entropy * matrix_.left.inverse();
      return pack_triangle(sums.whole.diagonal().cwiseProduct(matrix_.left.diagonal()),
                           sums.whole + sums.whole.transpose());
    case ScaleForm::low_rank:
      break;
  }
  const Matrix u = matrix_.right.transpose();
  const Matrix of_u = matrix_.diagonal.asDiagonal() * sums.whole + sums.mirrored +
                      2 * entropy * u * capacitance().inverse();
  Vector gradient(parameters_.size());
  gradient << (d * (sums.diagonal + sums.whole.cwiseProduct(u).rowwise().sum()).array() + entropy)
                  .matrix(),
      of_u.transpose().reshaped();
  return gradient;
}

}  // namespace cuelbo::detail
