#include "models/volatility/volatility_chain.hpp"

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
      resident_(backend),
      scratch_(backend),
      sites_(resident_.array<double>(2 * size_of(series.values))) {
  stage_.rows = size_of(series.values);
  stage_.squares = resident_.copy_of<double>(flatten(as_vector(series.values).cwiseAbs2()));
  stage_.stiffnesses = sites_;
  stage_.pulls = sites_ + stage_.rows;
  stage_.sampled = seed.has_value();
  stage_.seed = seed.value_or(0);
  place(sites);
}

void VolatilitySeries::place(const Sites& sites) {
  const std::size_t bytes = to_size(stage_.rows) * sizeof(double);
  resident_.backend().upload(sites_, sites.stiffnesses.data(), bytes);
  resident_.backend().upload(sites_ + stage_.rows, sites.pulls.data(), bytes);
}

Vector VolatilitySeries::run(const std::vector<Volatility>& sets, RowMatrix* path) {
  const Index all = size_of(sets);
  const Index most = draws_at_once(scratch_.backend(), 2 * stage_.rows);
  Vector values(all);
  if (path != nullptr) path->resize(2 * stage_.rows, all);
  for (Index first = 0; first < all; first += most, ++stage_.round) {
    stage_.draws = std::min(most, all - first);
    Matrix parameters(Index{kernels::kVolatilityParameters}, stage_.draws);
    for (Index draw = 0; draw < stage_.draws; ++draw) {
      const Volatility& v = sets[to_size(first + draw)];
      parameters.col(draw) << v.mu, v.phi, v.sigma * v.sigma, v.stationary_variance;
    }
    scratch_.reset();
    stage_.scratch = scratch_.array<double>(2 * stage_.rows *
                                            kernels::round_up(stage_.draws, kernels::kDrawPadding));
    stage_.parameters = DoubleBatch(scratch_, parameters).batch();
    const DoubleBatch own(scratch_, 1, stage_.draws);
    stage_.values = own.batch().row<double>(0);
    std::optional<DoubleBatch> moments;
    stage_.path = path == nullptr
                      ? kernels::Batch{}
                      : moments.emplace(scratch_, 2 * stage_.rows, stage_.draws).batch();
    scratch_.backend().run_latent({stage_});
    values.segment(first, stage_.draws) = own.fetch().row(0).array() + series_.log_jacobian();
    if (moments) path->middleCols(first, stage_.draws) = moments->fetch();
  }
  return values;
}

// Natural-gradient steps, halved until the ELBO rises.
std::vector<double> VolatilitySeries::fit_sites(Session& session,
                                                const std::vector<Volatility>& sets, Sites& sites) {
  constexpr int kMostSteps = 500;
  RowMatrix path;
  RowMatrix trial;
  std::vector<double> trace{run(sets, &path).mean()};
  double length = 1;
  for (int step = 0; step < kMostSteps && length > 1e-12; ++step) {
    Sites moved = sites;
    for (Index t = 0; t < stage_.rows; ++t) {
      double stiffness = 0;
      double pull = -0.5;
      const double share =
          0.5 * std::pow(series_.values[to_size(t)], 2) / static_cast<double>(path.cols());
      for (Index set = 0; set < path.cols(); ++set) {
        const double own =
            share * std::exp(std::min(0.5 * path(2 * t + 1, set) - path(2 * t, set), 50.0));
        stiffness += own;
        pull += own * (1 + path(2 * t, set));
      }
      moved.stiffnesses[t] += length * (stiffness - sites.stiffnesses[t]);
      moved.pulls[t] += length * (pull - sites.pulls[t]);
    }
    place(moved);
    const double value = run(sets, &trial).mean();
    session.advance(size_of(sets));
    const double gain = value - trace.back();
    if (gain > 0) {
      sites = std::move(moved);
      path.swap(trial);
      trace.push_back(value);
    }
    if (std::abs(gain) < length * (1e-6 + 1e-10 * std::abs(value))) break;
    length = gain > 0 ? std::min(1.5 * length, 1.0) : length / 2;
  }
  place(sites);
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
