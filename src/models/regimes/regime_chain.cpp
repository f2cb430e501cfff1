#include "models/regimes/regime_chain.hpp"

#include "models/common/time_scan.hpp"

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
  return Matrix::Ones(states, states) +
         (RegimePriors::kStay - 1) * Matrix::Identity(states, states);
}

/// The log of the ratio of a chance's two priors, with its slope in the log of that chance.
kernels::LogSloped<double> reweigh(const RegimePriors::Chance& chance,
                                   const Matrix& log_transition) {
  Vector others = log_transition.row(chance.from);
  const double own = std::exchange(others[chance.to], -kernels::kInfinity);
  const double rest = log_sum_exp(others);
  const kernels::LogSloped<double> given = chance.given.at(own - rest);
  const kernels::LogSloped<double> replaced = chance.replaced.at(own - rest);
  return {given.value - replaced.value, (given.slope - replaced.slope) * std::exp(-rest)};
}

/// With its Jacobians.
double log_prior(const Vector& z, Index states, const RegimePriors& priors) {
  using kernels::log_gamma;
  const auto k = static_cast<double>(states);
  const Vector log_sds = log_sds_of(z, states);
  const Matrix log_transition = log_transition_of(z, states);
  double sum = z.segment(states + 1, states - 1).sum() - priors.log_rising +
               log_transition.cwiseProduct(concentrations(states)).sum() +
               k * (log_gamma(RegimePriors::kStay + k - 1) - log_gamma(RegimePriors::kStay));
  for (Index j = 0; j < states; ++j)
    sum += priors.means[to_size(j)].at(z[j]).value + priors.sds[to_size(j)].at(log_sds[j]).value;
  for (const RegimePriors::Chance& chance : priors.chances)
    sum += reweigh(chance, log_transition).value;
  return sum;
}

Vector gradient_of(const Vector& z, const Regimes& r, const Vector& counts,
                   const RegimePriors& priors) {
  using namespace kernels;
  const Index k = r.means.size();
  const auto count = [&](RegimeCount field) { return counts.segment(field * k, k).array(); };
  Vector gradient(z.size());
  gradient.head(k) = count(kResiduals) / r.sds.array();
  Vector in_log_sds = count(kSquaredResiduals) - count(kVisits);
  for (Index j = 0; j < k; ++j) {
    gradient[j] += priors.means[to_size(j)].at(z[j]).slope;
    in_log_sds[j] += priors.sds[to_size(j)].at(std::log(r.sds[j])).slope;
  }
  for (Index j = 0; j < k; ++j)
    gradient[k + j] =
        j == 0 ? in_log_sds.sum() : in_log_sds.tail(k - j).sum() * std::exp(z[k + j]) + 1;

  // The first state's distribution moves with the transitions too.
  const Eliminated chain(r.transition);
  const Vector stationary = chain.stationary();
  const Vector worth = chain.solve(count(kFirstVisit) / stationary.array() - 1);
  Matrix moves = counts.tail(k * k).reshaped(k, k).transpose() + concentrations(k) +
                 r.transition.cwiseProduct(stationary * worth.transpose());
  for (const RegimePriors::Chance& chance : priors.chances)
    moves(chance.from, chance.to) += reweigh(chance, log_transition_of(z, k)).slope;
  for (Index i = 0, next = 2 * k; i < k; ++i) {
    for (Index j = 0; j < k; ++j) {
      if (i != j) gradient[next++] = moves(i, j) - r.transition(i, j) * moves.row(i).sum();
    }
  }
  return gradient;
}

/// Gives the stage the matrices that carry the chain to the edges of each block.
void find_edges(Backend& backend, const TimeScan& scan, kernels::RegimeStage& stage) {
  stage.forward = scan.matrices(stage.states, /*backward=*/false);
  if (stage.smooths) stage.backward = scan.matrices(stage.states, /*backward=*/true);
  backend.run_latent({kernels::RegimeTransfers{stage}});
  scan.join(stage.forward);
  if (stage.smooths) scan.join(stage.backward);
}

}  // namespace

Regimes Regimes::from_unknowns(const Vector& z, Index states) {
  // The limits keep the forward algorithm's factors in range. Beyond them the prior has no weight.
  return {z.head(states), log_sds_of(z, states).array().max(-25).min(25).exp(),
          log_transition_of(z, states).array().max(-55).exp()};
}

RegimeSeries::RegimeSeries(Backend& backend, const Series& series, Index states,
                           const RegimePriors* priors)
    : scratch_(backend),
      series_(backend.share(series.values)),
      length_(size_of(series.values)),
      states_(states),
      constant_(series.log_jacobian()),
      priors_(priors) {}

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
    const TimeScan scan(scratch_, length_, draws, 1 + (smooths ? pass.counts.rows() : 0));
    kernels::RegimeStage stage{scan.blocks(), static_cast<int>(k), smooths,
                               static_cast<double*>(series_.get()),
                               DoubleBatch(scratch_, parameters).batch()};
    stage.scratch = scan.per_cell(stage.scratch_numbers());
    if (scan.is_cut()) find_edges(scratch_.backend(), scan, stage);
    std::optional<DoubleBatch> probabilities;
    if (wanted == Wanted::probabilities) probabilities.emplace(scratch_, length_ * k, draws);
    scratch_.backend().run_latent({kernels::RegimeChain{
        stage, scan.parts(), probabilities ? probabilities->batch() : kernels::Batch{}}});
    const RowMatrix totals = scan.totals();
    pass.log_likelihoods.segment(first, draws) = totals.row(0).array() + constant_;
    if (smooths) pass.counts.middleCols(first, draws) = totals.bottomRows(pass.counts.rows());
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
    pass.log_likelihoods[draw] += log_prior(z.col(draw), states_, *priors_);
    if (gradient != nullptr)
      gradient->col(draw) =
          gradient_of(z.col(draw), sets[to_size(draw)], pass.counts.col(draw), *priors_);
  }
  return pass.log_likelihoods;
}

}  // namespace cuelbo::detail
