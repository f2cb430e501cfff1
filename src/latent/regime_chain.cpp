#include "latent/regime_chain.hpp"

namespace cuelbo::detail {
namespace {

/// A chain's states, eliminated from the last with no subtraction (Grassmann, Taksar and Heyman
/// 1985), which keeps the digits of a chain that hardly ever moves.
class Eliminated {
 public:
  explicit Eliminated(Matrix transition) : p_(std::move(transition)) {
    for (Index n = p_.rows() - 1; n > 0; --n) {
      p_.col(n).head(n) /= p_.row(n).head(n).sum();
      p_.topLeftCorner(n, n) += p_.col(n).head(n) * p_.row(n).head(n);
    }
  }

  [[nodiscard]] Vector stationary() const {
    Vector shares = Vector::Ones(p_.rows());
    for (Index n = 1; n < p_.rows(); ++n) shares[n] = shares.head(n).dot(p_.col(n).head(n));
    return shares / shares.sum();
  }

  /// A solution y of (I - P) y = r, where r has mean zero under the stationary distribution.
  [[nodiscard]] Vector solve(Vector r) const {
    for (Index n = p_.rows() - 1; n > 0; --n) r.head(n) += p_.col(n).head(n) * r[n];
    r[0] = 0;
    for (Index n = 1; n < p_.rows(); ++n)
      r[n] = (r[n] + p_.row(n).head(n).dot(r.head(n))) / p_.row(n).head(n).sum();
    return r;
  }

 private:
  Matrix p_;
};

Vector log_sds_of(const Vector& z, Index states) {
  Vector logs = z.segment(states, states);
  for (Index j = 1; j < states; ++j) logs[j] = logs[j - 1] + std::exp(std::min(logs[j], 600.0));
  return logs;
}

Matrix log_transition_of(const Vector& z, Index states) {
  Matrix logs = Matrix::Zero(states, states);
  for (Index i = 0, next = 2 * states; i < states; ++i) {
    for (Index j = 0; j < states; ++j) logs(i, j) = i == j ? 0 : z[next++];
    logs.row(i).array() -= log_sum_exp(logs.row(i).transpose());
  }
  return logs;
}

Matrix concentrations(Index states) {
  return Matrix::Ones(states, states) + (Regimes::kStay - 1) * Matrix::Identity(states, states);
}

/// With its Jacobians, and a factor of k! for keeping to one order of the sds.
double log_prior(const Vector& z, Index states) {
  using kernels::log_gamma;
  const auto k = static_cast<double>(states);
  const Eigen::ArrayXd log_sds = log_sds_of(z, states);
  return -0.5 * z.head(states).squaredNorm() - k * kernels::kHalfLogTwoPi +
         (std::log(2 * Regimes::kVarianceScale) - 2 * log_sds -
          Regimes::kVarianceScale * (-2 * log_sds).exp())
             .sum() +
         z.segment(states + 1, states - 1).sum() + log_gamma(k + 1) +
         log_transition_of(z, states).cwiseProduct(concentrations(states)).sum() +
         k * (log_gamma(Regimes::kStay + k - 1) - log_gamma(Regimes::kStay));
}

Vector gradient_of(const Vector& z, const Regimes& r, const Vector& counts) {
  using namespace kernels;
  const Index k = r.means.size();
  const auto count = [&](RegimeCount field) { return counts.segment(field * k, k).array(); };
  Vector gradient(z.size());
  gradient.head(k) = count(kResiduals) / r.sds.array() - r.means.array();
  const Vector in_log_sds = count(kSquaredResiduals) - count(kVisits) - 2 +
                            2 * Regimes::kVarianceScale / r.sds.array().square();
  for (Index j = 0; j < k; ++j)
    gradient[k + j] =
        j == 0 ? in_log_sds.sum() : in_log_sds.tail(k - j).sum() * std::exp(z[k + j]) + 1;

  // The first state's distribution moves with the transitions too.
  const Eliminated chain(r.transition);
  const Vector stationary = chain.stationary();
  const Vector worth = chain.solve(count(kFirstVisit) / stationary.array() - 1);
  const Matrix moves = counts.tail(k * k).reshaped(k, k).transpose() + concentrations(k) +
                       r.transition.cwiseProduct(stationary * worth.transpose());
  for (Index i = 0, next = 2 * k; i < k; ++i) {
    for (Index j = 0; j < k; ++j) {
      if (i != j) gradient[next++] = moves(i, j) - r.transition(i, j) * moves.row(i).sum();
    }
  }
  return gradient;
}

}  // namespace

Regimes Regimes::from_unknowns(const Vector& z, Index states) {
  // The limits keep the forward algorithm's factors in range. Beyond them the prior has no weight.
  return {z.head(states), log_sds_of(z, states).array().max(-25).min(25).exp(),
          log_transition_of(z, states).array().max(-55).exp()};
}

RegimeSeries::RegimeSeries(Backend& backend, const std::vector<double>& series, Index states,
                           double constant)
    : scratch_(backend),
      series_(backend.share(series)),
      length_(size_of(series)),
      states_(states),
      constant_(constant) {}

RegimeSeries::Pass RegimeSeries::run(const std::vector<Regimes>& sets, Wanted wanted) {
  const Index k = states_;
  const Index all = size_of(sets);
  const bool smooths = wanted != Wanted::likelihood;
  Pass pass{Vector(all), Matrix((kernels::kMoves + k) * k, smooths ? all : 0),
            RowMatrix::Zero(wanted == Wanted::probabilities ? length_ : 0, k)};
  const Index most = wanted == Wanted::probabilities ? kernels::LongStage::kGrain
                     : smooths ? draws_at_once(scratch_.backend(), length_ * k)
                               : all;
  for (Index first = 0; first < all; first += most) {
    const Index draws = std::min(most, all - first);
    Matrix parameters((kernels::kRegimeTransition + k) * k, draws);
    for (Index draw = 0; draw < draws; ++draw) {
      const Regimes& r = sets[to_size(first + draw)];
      parameters.col(draw) << r.means, r.sds.cwiseInverse(),
          Eliminated(r.transition).stationary().cwiseMax(1e-25),
          r.transition.transpose().reshaped();
    }
    scratch_.reset();
    const DoubleBatch values(scratch_, 1, draws);
    const DoubleBatch counts(scratch_, pass.counts.rows(), draws);
    kernels::RegimeChain stage{{{draws, length_}},
                               static_cast<int>(k),
                               static_cast<double*>(series_.get()),
                               DoubleBatch(scratch_, parameters).batch(),
                               values.batch().row<double>(0),
                               {},
                               nullptr,
                               {}};
    std::optional<DoubleBatch> probabilities;
    if (smooths) stage.counts = counts.batch();
    stage.trails = scratch_.array<double>(stage.trail_numbers() *
                                          kernels::round_up(draws, kernels::kDrawPadding));
    if (wanted == Wanted::probabilities)
      stage.probabilities = probabilities.emplace(scratch_, length_ * k, draws).batch();
    scratch_.backend().run_latent({stage});
    pass.log_likelihoods.segment(first, draws) = values.fetch().row(0).array() + constant_;
    if (smooths) pass.counts.middleCols(first, draws) = counts.fetch();
    if (probabilities)
      pass.probabilities.reshaped<Eigen::RowMajor>() +=
          probabilities->fetch().rowwise().sum() / static_cast<double>(all);
  }
  return pass;
}

Vector RegimeSeries::compute(const Matrix& z, Matrix* gradient) {
  std::vector<Regimes> sets;
  for (const auto& column : z.colwise()) sets.push_back(Regimes::from_unknowns(column, states_));
  Pass pass = run(sets, gradient == nullptr ? Wanted::likelihood : Wanted::counts);
  for (Index draw = 0; draw < z.cols(); ++draw) {
    pass.log_likelihoods[draw] += log_prior(z.col(draw), states_);
    if (gradient != nullptr)
      gradient->col(draw) = gradient_of(z.col(draw), sets[to_size(draw)], pass.counts.col(draw));
  }
  return pass.log_likelihoods;
}

}  // namespace cuelbo::detail
