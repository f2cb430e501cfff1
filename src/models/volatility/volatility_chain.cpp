#include "models/volatility/volatility_chain.hpp"

#include "models/common/time_scan.hpp"

namespace cuelbo::detail {
namespace {

double log_volatility_prior(const Eigen::Vector3d& z, const VolatilityPriors& priors) {
  return priors.mu.density.at(z[0]).value + priors.phi.density.at(2 * z[1]).value + std::log(2) +
         priors.sigma.density.at(z[2]).value;
}

}  // namespace

Volatility Volatility::from_unknowns(const Eigen::Vector3d& z, const VolatilityPriors& priors) {
  // Beyond these limits the posterior has no weight, and the filter's factors would leave their
  // range.
  const double logit = 2 * std::clamp(z[1], -15.0, 15.0);
  const double sigma =
      std::min(priors.sigma.support.constrain(std::max(z[2], -60.0)), kLargestSigma);
  // 1 - phi and 1 + phi, each with all its digits.
  const auto [low, high] = priors.phi.support;
  const double below_one = Interval{.low = 1 - high, .high = 1 - low}.constrain(-logit);
  const double above_minus_one = Interval{.low = 1 + low, .high = 1 + high}.constrain(logit);
  return {.mu = z[0],
          .phi = priors.phi.support.constrain(logit),
          .sigma = sigma,
          .stationary_variance = sigma * sigma / (below_one * above_minus_one)};
}

VolatilitySeries::VolatilitySeries(Backend& backend, const Series& series,
                                   const VolatilityPriors& priors, const Sites& sites,
                                   std::optional<std::uint64_t> seed)
    : series_(series),
      priors_(priors),
      steps_(size_of(series.values)),
      seed_(seed),
      resident_(backend),
      scratch_(backend),
      paths_(backend),
      squares_(resident_.copy_of<double>(flatten(as_vector(series.values).cwiseAbs2()))),
      sites_(resident_.copy_of<double>({sites.data(), to_size(sites.size())})) {}

Sites VolatilitySeries::sites() const {
  return as_rows(resident_.fetch(sites_, 2 * steps_), steps_);
}

Vector VolatilitySeries::pass(std::span<const Volatility> sets, const double* sites,
                              kernels::Batch path) {
  Matrix parameters(Index{kernels::kVolatilityParameters}, size_of(sets));
  for (Index draw = 0; const Volatility& v : sets)
    parameters.col(draw++) << v.mu, v.phi, v.sigma * v.sigma, v.stationary_variance;
  Backend& backend = scratch_.backend();
  scratch_.reset();
  const TimeScan scan(scratch_, steps_, size_of(sets), 1);
  kernels::VolatilityPath stage{
      {scan.blocks(), sites, sites + steps_, DoubleBatch(scratch_, parameters).batch()}, squares_};
  stage.scratch = scan.per_cell(stage.scratch_numbers());
  stage.sampled = seed_.has_value();
  stage.seed = seed_.value_or(0);
  stage.round = round_++;
  if (scan.is_cut()) {
    stage.forward = scan.matrices(kernels::kNormalCoordinates, /*backward=*/false);
    backend.run_latent({kernels::VolatilityTransfers{stage}});
    scan.join(stage.forward);
    stage.backward = scan.matrices(kernels::kNormalCoordinates, /*backward=*/true);
    backend.run_latent({stage});
    scan.join(stage.backward);
  }
  stage.values = scan.parts().row<double>(0);
  stage.path = path;
  backend.run_latent({stage});
  return scan.totals().row(0).transpose().array() + series_.log_jacobian();
}

Vector VolatilitySeries::run(std::span<const Volatility> sets) {
  const Index most = draws_at_once(scratch_.backend(), 2 * steps_);
  Vector values(size_of(sets));
  for (Index first = 0; first < values.size(); first += most) {
    const Index draws = std::min(most, values.size() - first);
    values.segment(first, draws) = pass(sets.subspan(to_size(first), to_size(draws)), sites_);
  }
  return values;
}

RowMatrix VolatilitySeries::path(std::span<const Volatility> sets) {
  paths_.reset();
  const DoubleBatch moments(paths_, 2 * steps_, size_of(sets));
  pass(sets, sites_, moments.batch());
  return moments.fetch();
}

// Natural-gradient steps, halved until the ELBO rises.
std::vector<double> VolatilitySeries::fit_sites(Session& session,
                                                std::span<const Volatility> sets) {
  constexpr int kMostSteps = 500;
  if (trial_ == nullptr) trial_ = resident_.array<double>(2 * steps_);
  paths_.reset();
  const kernels::Batch moments = DoubleBatch(paths_, 2 * steps_, size_of(sets)).batch();
  std::vector<double> trace{pass(sets, sites_, moments).mean()};
  double length = 1;
  bool rose = true;
  for (int step = 0; step < kMostSteps && length > 1e-12; ++step) {
    // The moments are the last trial's, so a step that failed is halved from its own end.
    scratch_.backend().run_latent({kernels::MoveSites{{steps_, size_of(sets)},
                                                      squares_,
                                                      sites_,
                                                      trial_,
                                                      rose ? length : 0.5,
                                                      rose ? moments : kernels::Batch{}}});
    const double value = pass(sets, trial_, moments).mean();
    session.advance(size_of(sets));
    const double gain = value - trace.back();
    rose = gain > 0;
    if (rose) {
      std::swap(sites_, trial_);
      trace.push_back(value);
    }
    if (std::abs(gain) < length * (1e-6 + 1e-10 * std::abs(value))) break;
    length = rose ? std::min(1.5 * length, 1.0) : length / 2;
  }
  return trace;
}

// With three unknowns, differences cost little more than a backward pass would.
Vector VolatilitySeries::compute(const Matrix& z, Matrix* gradient) {
  constexpr double kStep = 1e-5;
  const Index draws = z.cols();
  Matrix points = z.replicate(1, gradient == nullptr ? 1 : 7);
  for (Index copy = 1; copy * draws < points.cols(); ++copy)
    points.row((copy - 1) / 2).segment(copy * draws, draws).array() +=
        copy % 2 == 1 ? kStep : -kStep;
  std::vector<Volatility> sets;
  for (const auto& point : points.colwise())
    sets.push_back(Volatility::from_unknowns(point, priors_));
  Vector values = run(sets);
  for (Index i = 0; i < points.cols(); ++i)
    values[i] += log_volatility_prior(points.col(i), priors_);
  for (Index j = 0; gradient != nullptr && j < 3; ++j) {
    gradient->row(j) =
        (values.segment((2 * j + 1) * draws, draws) - values.segment((2 * j + 2) * draws, draws)) /
        (2 * kStep);
  }
  return values.head(draws);
}

}  // namespace cuelbo::detail
