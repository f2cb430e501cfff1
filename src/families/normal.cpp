#include "families/normal.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

#include "families/scale.hpp"

namespace cuelbo::detail {
namespace {

Vector scale_parameters(const Normal& normal, ScaleForm form, Index rank) {
  const Matrix& factor = normal.factor;
  if (form == ScaleForm::cholesky) return pack_triangle(factor.diagonal().array().log(), factor);
  if (form == ScaleForm::symmetric) {
    const Eigen::SelfAdjointEigenSolver<Matrix> eigen(factor * factor.transpose());
    const Matrix root = eigen.operatorSqrt();
    return pack_triangle(root.diagonal().array().log(), root);
  }
  const Eigen::ArrayXd sd = normal.conditional_sd();
  if (form == ScaleForm::log_diagonal) return sd.log();
  if (form == ScaleForm::softplus_diagonal) return sd + (-(-sd).expm1()).log();

  // U takes the directions that independent normals cover worst. It is kept off 0, a saddle point.
  const Matrix relative = sd.inverse().matrix().asDiagonal() * factor;
  const Eigen::SelfAdjointEigenSolver<Matrix> eigen(relative * relative.transpose());
  const Index dim = normal.dim();
  RowMatrix u = RowMatrix::Zero(dim, rank);
  for (Index r = 0; r < std::min(rank, dim); ++r) {
    const double excess = std::sqrt(std::max(eigen.eigenvalues()[dim - 1 - r], 0.0)) - 1;
    u.col(r) = eigen.eigenvectors().col(dim - 1 - r) * std::sqrt(std::max(excess, 0.01));
  }
  Vector parameters(dim * (1 + rank));
  parameters << sd.log().matrix(), as_vector(flatten(u));
  return parameters;
}

}  // namespace

Normal Normal::from(const Distribution& q) {
  const Scale scale(q);
  const Matrix root = scale.matrix().dense();
  if (scale.matrix().lower || scale.matrix().left.size() == 0) return {as_vector(q.centre()), root};
  return {as_vector(q.centre()), Matrix(root * root.transpose()).llt().matrixL()};
}

Distribution Normal::convert(Family family, Index size) const {
  if (traits_of(family).base == BaseForm::discrete)
    throw InputError("a continuous q cannot become a discrete one");
  size = Distribution::checked_size(family, dim(), size);
  std::vector<double> parameters = flatten(mean);
  for (const double p : scale_parameters(*this, traits_of(family).scale, size))
    parameters.push_back(p);
  parameters.resize(to_size(Distribution::count_parameters(family, dim(), size)));
  return {family, dim(), size, std::move(parameters)};
}

Vector Normal::conditional_sd() const {
  if (factor.isDiagonal(0)) return factor.diagonal();
  const Matrix inverse = lower().solve(Matrix::Identity(dim(), dim()));
  return inverse.colwise().blueNorm().cwiseInverse();
}

}  // namespace cuelbo::detail
