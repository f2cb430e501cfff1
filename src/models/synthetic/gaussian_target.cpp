#include <fmt/format.h>

#include <Eigen/Cholesky>
#include <cmath>

#include "base/linear_algebra.hpp"
#include "core/target.hpp"
#include "cuelbo/error.hpp"

namespace cuelbo {
namespace detail {
namespace {

class NormalTarget final : public Density {
 public:
  /// `factor` is the sds as one column, or the covariance's Cholesky factor.
  NormalTarget(ModelInfo info, const GaussianTarget& target, Matrix factor)
      : Density(std::move(info)),
        mean_(target.mean),
        factor_(std::move(factor)),
        log_evidence_(target.log_evidence) {}

  [[nodiscard]] std::unique_ptr<Evaluator> bind(Backend& backend) const override {
    if (diagonal()) return std::make_unique<Independent>(*this, backend);
    return std::make_unique<Correlated>(*this, backend);
  }

  [[nodiscard]] Guess guess(Backend& /*backend*/) const override {
    return {mean_, diagonal() ? flatten(Matrix(factor_.col(0).asDiagonal())) : flatten(factor_)};
  }

  [[nodiscard]] Abilities abilities() const override { return {.log_concave = true}; }
  [[nodiscard]] double cost() const override { return static_cast<double>(factor_.size()); }

 private:
  [[nodiscard]] bool diagonal() const { return factor_.cols() == 1; }

  class Independent final : public Evaluator {
   public:
    Independent(const NormalTarget& target, Backend& backend)
        : target_(target), backend_(backend) {}

    void prepare(Workspace& workspace, const Evaluation& e) override {
      density_ = expand_normal(workspace, target_.mean_, flatten(target_.factor_), e.centre);
      density_.constant += target_.log_evidence_;
    }

    void evaluate(const Chunk& chunk) override { add_normal(backend_, density_, chunk); }

   private:
    const NormalTarget& target_;
    Backend& backend_;
    kernels::NormalDensity density_;
  };

  /// Whitens each draw, takes the standard normal density, and maps its gradient back.
  class Correlated final : public Evaluator {
   public:
    Correlated(const NormalTarget& target, Backend& backend)
        : target_(target),
          resident_(backend),
          inverse_(target.factor_.triangularView<Eigen::Lower>().solve(
              Matrix::Identity(target.dim(), target.dim()))),
          whiten_(resident_.reals(flatten(inverse_))),
          unwhiten_(resident_.reals(flatten(inverse_.transpose()))) {}

    void prepare(Workspace& workspace, const Evaluation& e) override {
      const std::span<const double> centre = e.centre;
      const Vector whitened = inverse_ * (as_vector(centre) - as_vector(target_.mean_));
      density_ = expand_normal(workspace, std::vector<double>(centre.size(), 0),
                               std::vector<double>(centre.size(), 1), flatten(whitened));
      density_.constant += target_.log_evidence_ + inverse_.diagonal().array().log().sum();
      white_ = workspace.batch(target_.dim(), e.capacity);
    }

    void evaluate(const Chunk& c) override {
      Backend& backend = resident_.backend();
      const Index dim = target_.dim();
      backend.run(kernels::Multiply{c.draws, dim, dim, whiten_, true, c.deviation, white_});
      add_normal(backend, density_, {c.draws, {}, white_, c.log_weights, white_});
      if (c.gradient) {
        backend.run(kernels::Multiply{c.draws, dim, dim, unwhiten_, false, white_, c.gradient});
      }
    }

   private:
    const NormalTarget& target_;
    Workspace resident_;
    Matrix inverse_;
    kernels::Reals whiten_;
    kernels::Reals unwhiten_;
    kernels::NormalDensity density_;
    kernels::Batch white_;
  };

  std::vector<double> mean_;
  Matrix factor_;
  double log_evidence_;
};

Matrix factorise(std::span<const double> covariance, Index dim) {
  if (size_of(covariance) == dim) {
    if (as_vector(covariance).minCoeff() <= 0) throw InputError("variances must be positive");
    return as_vector(covariance).cwiseSqrt();
  }
  if (size_of(covariance) != dim * dim) {
    throw InputError(fmt::format("{0} means need {0} variances or {1} covariances, not {2}", dim,
                                 dim * dim, covariance.size()));
  }
  const Matrix matrix = as_columns(covariance, dim);
  if (!matrix.isApprox(matrix.transpose())) throw InputError("the covariance is not symmetric");
  const Eigen::LLT<Matrix> cholesky(matrix);
  if (cholesky.info() != Eigen::Success) {
    throw InputError("the covariance is not positive definite");
  }
  return cholesky.matrixL();
}

}  // namespace
}  // namespace detail

Model make_gaussian_target(const GaussianTarget& target) {
  if (target.mean.empty()) throw InputError("a Gaussian target needs at least one mean");
  if (!detail::as_vector(target.mean).allFinite() ||
      !detail::as_vector(target.covariance).allFinite() || !std::isfinite(target.log_evidence)) {
    throw InputError("a Gaussian target's mean, covariance and log evidence must be finite");
  }
  ModelInfo info = detail::describe_synthetic("gaussian_target", target.mean.size());
  return Model(std::make_shared<detail::NormalTarget>(
      std::move(info), target, detail::factorise(target.covariance, detail::size_of(target.mean))));
}

}  // namespace cuelbo
