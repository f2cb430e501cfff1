// The series models' passes, however time is cut, against plain recurrences in long double.
#include "latent/latent.hpp"
#include "latent/stand_in_card.hpp"
#include "models/regimes/regime_chain.hpp"
#include "models/volatility/volatility_chain.hpp"

namespace cuelbo::test {
namespace {

using detail::Regimes;
using detail::RegimeSeries;
using detail::Series;
using detail::Sites;
using detail::Volatility;
using detail::VolatilitySeries;
using LongMatrix = Eigen::Matrix<long double, Eigen::Dynamic, Eigen::Dynamic>;

class Scan : public OnPlatform {
 protected:
  /// No block or run of steps divides it.
  static Eigen::Index steps() { return slow() ? 1103 : 30'011; }

  /// On the CPU: one block, a few that are longer than a segment, and thousands.
  void on_each_back_end(const std::function<void(detail::Backend&)>& check) {
    check(context().session().backend());
    if (on_gpu()) return;
    for (const kernels::Index warps : {4, 132 * 32}) {
      SCOPED_TRACE(warps);
      StandInCard card(warps);
      check(card);
      EXPECT_GT(card.launches<kernels::JoinBlocks>(), 0);
    }
  }

  /// Calm and wild stretches, with zeros and far outliers.
  static Series rough_series() {
    Series series{.values = normals(static_cast<std::size_t>(steps()), 5), .labels = {}};
    for (std::size_t t = 0; double& value : series.values) {
      value *= t % 97 == 31 ? 0 : t % 401 == 15 ? 80 : t / 150 % 3 == 0 ? 3 : 0.5;
      ++t;
    }
    return series;
  }
};

INSTANTIATE_TEST_SUITE_P(On, Scan,
                         testing::Values(Platform{Device::cpu, Precision::f64},
                                         Platform{Device::cuda, Precision::f64}),
                         platform_name);

/// The largest error, as a share of each entry's size or of `floor`. It is NaN if any entry is.
double largest_error(const detail::Matrix& ours, const LongMatrix& truth, double floor = 1) {
  return static_cast<double>(
      ((ours.cast<long double>() - truth).array().abs() / (truth.array().abs() + floor))
          .maxCoeff<Eigen::PropagateNaN>());
}

/// The states' moves are all as likely, so they are equally likely at first.
Regimes even_regimes(Eigen::Index k, double widest_log_sd, double move) {
  Regimes r{detail::Vector::LinSpaced(k, -0.3, 0.4),
            detail::Vector::LinSpaced(k, -widest_log_sd, widest_log_sd).array().exp(),
            detail::Matrix::Constant(k, k, move)};
  r.transition.diagonal().setConstant(1 - static_cast<double>(k - 1) * move);
  return r;
}

struct BaumWelch {
  long double log_likelihood = 0;
  LongMatrix chances;  ///< A row for each time.
  LongMatrix counts;

  BaumWelch(const Values& y, const Regimes& r) {
    const auto steps = static_cast<Eigen::Index>(y.size());
    const Eigen::Index k = r.means.size();
    const LongMatrix moves = r.transition.cast<long double>();
    LongMatrix residuals(steps, k);
    LongMatrix densities(steps, k);
    LongMatrix alpha(steps, k);
    for (Eigen::Index t = 0; t < steps; ++t) {
      residuals.row(t) = (y[static_cast<std::size_t>(t)] - r.means.cast<long double>().array()) /
                         r.sds.cast<long double>().array();
      densities.row(t) = -residuals.row(t).array().square() / 2 -
                         r.sds.cast<long double>().transpose().array().log();
      const long double peak = densities.row(t).maxCoeff();
      densities.row(t) = (densities.row(t).array() - peak).exp();
      alpha.row(t).setConstant(1.0L / static_cast<long double>(k));
      if (t > 0) alpha.row(t) = alpha.row(t - 1).lazyProduct(moves);
      alpha.row(t).array() *= densities.row(t).array();
      log_likelihood += peak + std::log(alpha.row(t).sum()) - kernels::kHalfLogTwoPi;
      alpha.row(t) /= alpha.row(t).sum();
    }
    chances = alpha;
    LongMatrix beta = LongMatrix::Ones(k, 1);
    LongMatrix moved = LongMatrix::Zero(k, k);
    for (Eigen::Index t = steps - 2; t >= 0; --t) {
      const LongMatrix onward =
          moves * beta.col(0).cwiseProduct(densities.row(t + 1).transpose()).asDiagonal();
      LongMatrix pairs = alpha.row(t).asDiagonal() * onward;
      pairs /= pairs.sum();
      moved += pairs;
      chances.row(t) = pairs.rowwise().sum();
      beta = onward.rowwise().sum() / onward.sum();
    }
    counts.resize(kernels::kMoves + k, k);
    counts << chances.colwise().sum(), chances.cwiseProduct(residuals).colwise().sum(),
        chances.cwiseProduct(residuals.cwiseAbs2()).colwise().sum(), chances.row(0), moved;
  }
};

TEST_P(Scan, RegimesAgreeWithBaumWelch) {
  const Series series = rough_series();
  for (Eigen::Index k = 1; k <= kernels::kMostRegimes; ++k) {
    // The last two are at the limits of the moves and of the sds.
    std::vector sets{even_regimes(k, 1, 0.02), even_regimes(k, 0.1, std::exp(-55)),
                     even_regimes(k, 25, std::exp(-55))};
    // A drift round the states keeps them equally likely, and tells a matrix from its transpose.
    for (Eigen::Index i = 0; i < k; ++i) {
      sets[0].transition(i, i) -= 0.1;
      sets[0].transition(i, (i + 1) % k) += 0.1;
    }
    std::vector<BaumWelch> truths;
    truths.reserve(sets.size());
    for (const Regimes& r : sets) truths.emplace_back(series.values, r);
    on_each_back_end([&](detail::Backend& backend) {
      RegimeSeries chain(backend, series, k);
      const RegimeSeries::Pass pass = chain.run(sets, RegimeSeries::Wanted::probabilities);
      const detail::Vector alone =
          chain.run(sets, RegimeSeries::Wanted::likelihood).log_likelihoods;
      LongMatrix chances = LongMatrix::Zero(steps(), k);
      for (Eigen::Index set = 0; const BaumWelch& truth : truths) {
        const auto expected = static_cast<double>(truth.log_likelihood);
        EXPECT_NEAR(pass.log_likelihoods[set], expected, 1e-12 * std::abs(expected)) << k;
        EXPECT_NEAR(alone[set], expected, 1e-12 * std::abs(expected)) << k;
        EXPECT_LT(largest_error(pass.counts.col(set++).reshaped(k, kernels::kMoves + k).transpose(),
                                truth.counts),
                  1e-10)
            << k;
        chances += truth.chances / 3;
      }
      EXPECT_LT(largest_error(pass.probabilities, chances), 1e-11) << k;
    });
  }
}

Volatility volatility_of(double mu, double phi, double sigma) {
  return {mu, phi, sigma, sigma * sigma / ((1 - phi) * (1 + phi))};
}

/// A usual one, and then the limits of phi and sigma.
std::vector<Volatility> volatilities() {
  return {volatility_of(-0.4, 0.97, 0.2),  volatility_of(1, 0.999999, 1e-9),
          volatility_of(-25, 0.999999, 5), volatility_of(2, -0.999999, 1e-3),
          volatility_of(25, 0, 5),         volatility_of(0, 0.999999, 1e-3)};
}

/// From none at a return of zero to thousands at an outlier.
Sites sites_for(const Series& series) {
  const Eigen::ArrayXd squares = detail::as_vector(series.values).array().square();
  Sites sites(2, squares.size());
  sites.row(0) = 0.5 * squares + (squares > 0).cast<double>();
  sites.row(1) = sites.row(0).transpose().array() * (squares + 0.3).log() - 0.5;
  return sites;
}

/// The filter and the smoother of Rauch, Tung and Striebel.
struct Smoothed {
  long double elbo = 0;
  LongMatrix path;

  Smoothed(const Values& y, const Sites& sites, const Volatility& v) : path(2 * sites.cols(), 1) {
    const long double phi = v.phi;
    const auto predict = [&](Eigen::Index t) {
      return std::pair(v.mu + phi * (path(2 * t) - v.mu),
                       phi * phi * path(2 * t + 1) + v.sigma * v.sigma);
    };
    long double m = v.mu;
    long double variance = v.stationary_variance;
    for (Eigen::Index t = 0; t < sites.cols(); ++t) {
      const long double slope = sites(1, t) - sites(0, t) * m;
      path(2 * t + 1) = 1 / (1 / variance + sites(0, t));
      path(2 * t) = m + path(2 * t + 1) * slope;
      elbo += m * (sites(1, t) - sites(0, t) * m / 2) + slope * slope * path(2 * t + 1) / 2 -
              std::log1p(sites(0, t) * variance) / 2;
      std::tie(m, variance) = predict(t);
    }
    for (Eigen::Index t = sites.cols() - 1; t >= 0; --t) {
      const auto [next_mean, next_variance] = predict(t);
      const long double gain = phi * path(2 * t + 1) / next_variance;
      path(2 * t) = m = path(2 * t) + gain * (m - next_mean);
      path(2 * t + 1) = variance = path(2 * t + 1) + gain * gain * (variance - next_variance);
      elbo += sites(0, t) * (m * m + variance) / 2 - sites(1, t) * m - m / 2 -
              std::pow(y[static_cast<std::size_t>(t)], 2) * std::exp(variance / 2 - m) / 2 -
              kernels::kHalfLogTwoPi;
    }
  }
};

TEST_P(Scan, VolatilityAgreesWithAPlainSmoother) {
  const Series series = rough_series();
  const Sites sites = sites_for(series);
  const detail::VolatilityPriors priors;
  const std::vector<Volatility> sets = volatilities();
  on_each_back_end([&](detail::Backend& backend) {
    VolatilitySeries chain(backend, series, priors, sites);
    const detail::Vector elbos = chain.run(sets);
    const detail::RowMatrix path = chain.path(sets);
    for (Eigen::Index set = 0; set < elbos.size(); ++set) {
      const Smoothed truth(series.values, sites, sets[static_cast<std::size_t>(set)]);
      const auto expected = static_cast<double>(truth.elbo);
      EXPECT_NEAR(elbos[set], expected, 1e-10 * std::abs(expected)) << set;
      const LongMatrix moments = truth.path.reshaped(2, steps()).transpose();
      EXPECT_LT(largest_error(detail::every_other(path, 0).col(set), moments.col(0)), 1e-10) << set;
      EXPECT_LT(largest_error(detail::every_other(path, 1).col(set), moments.col(1), 0), 1e-10)
          << set;
    }
  });
}

TEST_P(Scan, ASeedDrawsTheSamePathsHoweverTimeIsCut) {
  const Series series = rough_series();
  const detail::VolatilityPriors priors;
  const auto weights_on = [&](detail::Backend& backend) {
    return VolatilitySeries(backend, series, priors, sites_for(series), 7).run(volatilities());
  };
  const LongMatrix in_turn = weights_on(*detail::make_host_backend()).cast<long double>();
  on_each_back_end([&](detail::Backend& backend) {
    const detail::Vector weights = weights_on(backend);
    EXPECT_LT(largest_error(weights, in_turn), 1e-10);
    EXPECT_TRUE(weights == weights_on(backend));
  });
}

// They fill a simulated card, which then walks each series whole, by checkpoints.
TEST_P(Scan, ManyDrawsAgreeWithOne) {
  Series series = rough_series();
  series.values.resize(kernels::VolatilityPath::kSegment + 21);
  const Sites sites = sites_for(series);
  const detail::VolatilityPriors priors;
  const std::vector sets(700, volatilities()[0]);
  const detail::Vector elbos =
      VolatilitySeries(context().session().backend(), series, priors, sites).run(sets);
  const long double truth = Smoothed(series.values, sites, sets[0]).elbo;
  EXPECT_LT(largest_error(elbos, LongMatrix::Constant(elbos.size(), 1, truth)), 1e-10);
}

// At the best sites, each is the gradient of its expected log likelihood in q's mean parameters.
TEST_P(Scan, SitesSettleAtTheirFixedPoint) {
  Series series = rough_series();
  series.values.resize(100);
  const detail::VolatilityPriors priors;
  const std::vector sets{volatility_of(0, 0.9, 0.6), volatility_of(0.1, 0.9, 0.6)};
  VolatilitySeries chain(context().session().backend(), series, priors, Sites::Zero(2, 100));
  const Values trace = chain.fit_sites(context().session(), sets);
  expect_never_falls(trace);
  const Sites sites = chain.sites();
  LongMatrix aim = LongMatrix::Zero(2, 100);
  long double elbo = 0;
  for (const Volatility& v : sets) {
    const Smoothed q(series.values, sites, v);
    elbo += q.elbo / 2;
    for (Eigen::Index t = 0; t < 100; ++t) {
      const long double stiffness = std::pow(series.values[static_cast<std::size_t>(t)], 2) *
                                    std::exp(q.path(2 * t + 1) / 2 - q.path(2 * t)) / 2;
      aim(0, t) += stiffness / 2;
      aim(1, t) += (stiffness * (1 + q.path(2 * t)) - 0.5) / 2;
    }
  }
  EXPECT_NEAR(trace.back(), static_cast<double>(elbo), 1e-9);
  EXPECT_LT(largest_error(sites, aim), 0.01);
}

TEST(ScanWidth, FewDrawsOfALongSeriesFillACard) {
  const Series series{.values = normals(100'000, 1), .labels = {}};
  StandInCard card;
  RegimeSeries(card, series, 2)
      .run(std::vector(32, even_regimes(2, 1, 0.02)), RegimeSeries::Wanted::counts);
  EXPECT_GT(card.last<kernels::RegimeChain>().draws, 60'000);
  EXPECT_EQ(card.launches<kernels::JoinBlocks>(), 8);
  const detail::VolatilityPriors priors;
  VolatilitySeries(card, series, priors, sites_for(series))
      .run(std::vector(224, volatilities()[0]));
  EXPECT_GT(card.last<kernels::VolatilityPath>().draws, 60'000);
}

}  // namespace
}  // namespace cuelbo::test
