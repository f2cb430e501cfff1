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

Matrix Linear::times(const Matrix& x) const {
  if (left.size() == 0) return diagonal.asDiagonal() * x;
  if (right.size() == 0) return left * x;
  return left * (right * x) + diagonal.asDiagonal() * x;
}

Linear Linear::transposed() const {
  if (right.size() == 0) return {diagonal, left.transpose()};
  return {diagonal, right.transpose(), left.transpose()};
}

Vector Linear::row_norms() const {
  if (left.size() == 0) return diagonal;
  if (right.size() == 0) return left.rowwise().blueNorm();
  const Matrix cross =
      left * (right * right.transpose()) + 2 * diagonal.asDiagonal() * right.transpose();
  return (diagonal.cwiseAbs2() + left.cwiseProduct(cross).rowwise().sum()).cwiseSqrt();
}

Scale::Scale(const Distribution& q)
    : form_(q.traits().scale), dim_(q.dim()), parameters_(as_vector(q.scale_parameters())) {
  if (form_ == ScaleForm::none) throw InputError("a discrete q has no location and scale");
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

std::array<std::vector<double>, 4> Scale::sums_of(const Matrix& dense_gradient) const {
  const std::vector<double> diagonal = flatten(dense_gradient.diagonal());
  if (form_ != ScaleForm::low_rank) return {diagonal, flatten(dense_gradient), {}, {0}};
  return {diagonal,
          flatten(dense_gradient * matrix_.right.transpose()),
          flatten(dense_gradient.transpose() * matrix_.left),
          {0}};
}

void Scale::chain(const AddTerm& add) const {
  if (matrix_.diagonal.size() == 0) {
    chain_dense(add);
    return;
  }
  for (Index i = 0; i < dim_; ++i) {
    const double d = matrix_.diagonal[i];
    const double slope =
        form_ == ScaleForm::softplus_diagonal ? 1 / (1 + std::exp(-parameters_[i])) : d;
    add(i, slope, ScaleSum::diagonal, i);
    add(i, form_ == ScaleForm::softplus_diagonal ? slope / d : 1, ScaleSum::entropy, 0);
  }
  if (form_ == ScaleForm::low_rank) chain_low_rank(add);
}

void Scale::chain_dense(const AddTerm& add) const {
  const bool symmetric = form_ == ScaleForm::symmetric;
  const Matrix inverse = symmetric ? Matrix(matrix_.left.inverse()) : Matrix();
  for (Index i = 0, below = dim_; i < dim_; ++i) {
    const double d = matrix_.left(i, i);
    add(i, d, ScaleSum::whole, i * dim_ + i);
    add(i, symmetric ? d * inverse(i, i) : 1, ScaleSum::entropy, 0);
    for (Index j = 0; j < i; ++j, ++below) {
      add(below, 1, ScaleSum::whole, i * dim_ + j);
      if (!symmetric) continue;
      add(below, 1, ScaleSum::whole, j * dim_ + i);
      add(below, 2 * inverse(i, j), ScaleSum::entropy, 0);
    }
  }
}

void Scale::chain_low_rank(const AddTerm& add) const {
  const Index rank = matrix_.right.rows();
  const Matrix of_log_determinant = 2 * capacitance().inverse() * matrix_.right;
  for (Index i = 0; i < dim_; ++i) {
    for (Index r = 0; r < rank; ++r) {
      const Index at = i * rank + r;
      add(i, matrix_.left(i, r), ScaleSum::whole, at);
      add(dim_ + at, matrix_.diagonal[i], ScaleSum::whole, at);
      add(dim_ + at, 1, ScaleSum::mirrored, at);
      add(dim_ + at, of_log_determinant(r, i), ScaleSum::entropy, 0);
    }
  }
}

}  // namespace cuelbo::detail
