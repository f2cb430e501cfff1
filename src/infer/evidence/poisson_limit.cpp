#include "infer/evidence/poisson_limit.hpp"

#include "estimate/faults.hpp"

namespace cuelbo::detail {
namespace {

/// A mixture of normals in the fitted normal's whitened coordinates. Its components are that
/// normal, a wider copy as a defence, and three that lie further and further out in log phi.
class ShelfMixture {
 public:
  explicit ShelfMixture(const Normal& fitted)
      : fitted_(fitted),
        weights_(Vector::Constant(kComponents, 1.0 / kComponents)),
        means_(Matrix::Zero(fitted.dim(), kComponents)),
        sds_(Matrix::Ones(fitted.dim(), kComponents)) {
    const Index last = fitted.dim() - 1;
    const double unit = 1 / fitted.factor(last, last);  // an e-fold of phi
    sds_.col(1).setConstant(1 + 1.5 / std::sqrt(static_cast<double>(fitted.dim())));
    means_.row(last) << 0, 0, 2, 1 + 2.5 * unit, 1 + 5 * unit;
    sds_.row(last) << 1, 2, 1.5, 1 + unit, 1 + 2 * unit;
  }

  [[nodiscard]] Distribution distribution() const {
    Vector parameters = as_vector(fitted_.convert(Family::mixture, kComponents).parameters());
    parameters.tail(kComponents * (1 + 2 * fitted_.dim())) << weights_.array().log(),
        means_.reshaped(), sds_.array().log().reshaped();
    return {Family::mixture, fitted_.dim(), kComponents, flatten(parameters)};
  }

  /// Expectation-maximisation of the weights alone, on whitened draws whose own weights sum to 1.
  void fit_weights(const Matrix& draws, const Vector& draw_weights) {
    Matrix densities(draws.cols(), kComponents);
    for (Index c = 0; c < kComponents; ++c) {
      const Matrix standard =
          sds_.col(c).cwiseInverse().asDiagonal() * (draws.colwise() - means_.col(c));
      densities.col(c) =
          -0.5 * standard.colwise().squaredNorm().array() - sds_.col(c).array().log().sum();
    }
    densities = (densities.colwise() - densities.rowwise().maxCoeff()).array().exp().eval();
    for (int step = 0; step < 10; ++step) {
      const Vector shares =
          densities.transpose() * draw_weights.cwiseQuotient(densities * weights_);
      weights_ = weights_.cwiseProduct(shares);
    }
    // Every component keeps a share, which bounds the importance weights where it lies.
    weights_ = 0.8 * weights_.array() + 0.2 / kComponents;
  }

 private:
  static constexpr Index kComponents = 5;

  const Normal& fitted_;
  Vector weights_;
  Matrix means_;
  Matrix sds_;
};

}  // namespace

std::optional<Distribution> reach_poisson_limit(Session& session, const Model& model,
                                                const Normal& fitted, std::uint64_t seed) {
  // The shelf is about 1 / (2 sd^2) nats below the peak, for this sd of log phi.
  constexpr double kLeastSd = 0.15;
  constexpr double kShelfSds = 3.5;
  constexpr double kLeastShare = 0.003;
  constexpr Index kPilotDraws = 4096;
  const Index last = fitted.dim() - 1;

  if (!model.target()->abilities().has_shelf || fitted.factor(last, last) < kLeastSd ||
      fitted.dim() > traits_of(Family::mixture).most_dim)
    return {};

  ShelfMixture mixture(fitted);
  Matrix draws(fitted.dim(), kPilotDraws);
  Vector weights(kPilotDraws);
  Index done = 0;
  visit_draws(session, model, mixture.distribution(),
              {{.gradient = Gradient::none, .samples = kPilotDraws, .seed = ~seed},
               stream_for(Purpose::adapt)},
              [&](WeightedDraws& chunk) {
                silence_faults(chunk.log_weights);
                const Index count = size_of(chunk.log_weights);
                draws.middleCols(done, count) = as_columns(chunk.deviations, fitted.dim());
                weights.segment(done, count) = as_vector(chunk.log_weights);
                done += count;
              });
  fitted.lower().solveInPlace(draws);
  weights = (weights.array() - log_sum_exp(weights)).exp();
  const double share = (draws.row(last).transpose().array() > kShelfSds).select(weights, 0).sum();
  if (!(share > kLeastShare)) return {};
  mixture.fit_weights(draws, weights);
  return mixture.distribution();
}

}  // namespace cuelbo::detail
