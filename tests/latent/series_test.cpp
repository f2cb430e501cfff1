#include "latent/latent.hpp"

namespace cuelbo::test {
namespace {

constexpr const char* kStatedVolatility = "volatility(ret, mu=-0.4, phi=0.98, sigma=0.15)";

Table first_returns(std::size_t count) {
  const Table all = table_of("sp500");
  return Table().add_numbers("ret",
                             {all.numbers("ret").begin(),
                              all.numbers("ret").begin() + static_cast<std::ptrdiff_t>(count)});
}

/// The probability of the series and of each path of states, with the first state changing fastest.
Values path_joints(const Values& y, const Values& means, const Values& sds,
                   const Values& transition) {
  const std::size_t k = means.size();
  Values start(k, 1.0 / static_cast<double>(k));
  if (k == 2)
    start = {transition[2] / (transition[1] + transition[2]),
             transition[1] / (transition[1] + transition[2])};
  for (int step = 0; k > 2 && step < 500; ++step) {
    Values next(k);
    for (std::size_t i = 0; i < k * k; ++i) next[i % k] += start[i / k] * transition[i];
    start = next;
  }
  Values joints{1};
  for (const double value : y) {
    Values longer;
    for (std::size_t state = 0; state < k; ++state) {
      const double density = std::exp(log_normal(value, means[state], sds[state]));
      for (std::size_t path = 0; path < joints.size(); ++path) {
        longer.push_back(joints[path] * density *
                         (joints.size() == 1 ? start[state]
                                             : transition[path / (joints.size() / k) * k + state]));
      }
    }
    joints = longer;
  }
  return joints;
}

TEST_P(Latent, TheRegimeLikelihoodOfTheSp500IsExact) {
  const Fit f = fitted(
      table_of("sp500"),
      "regimes(ret, means=c(0.07, 0), sds=c(0.6, 1.3), transition=c(0.99, 0.01, 0.02, 0.98))");
  EXPECT_NEAR(f.log_evidence.value, truth_for("sp500")["markov_switching"]["log_likelihood"], 1e-6);
}

TEST_P(Latent, RegimeProbabilitiesAreSumsOverEveryPath) {
  const Values y{0.3, -2, 0, 4, 0.5, -0.1};
  const Values joints =
      path_joints(y, {0, 1, -1}, {0.5, 1, 2}, {0.8, 0.15, 0.05, 0.1, 0.6, 0.3, 0.25, 0.05, 0.7});
  const double total = std::accumulate(joints.begin(), joints.end(), 0.0);
  const Fit f = fitted(Table().add_numbers("y", y),
                       "regimes(y, means=c(0, 1, -1), sds=c(0.5, 1, 2), transition=c(.8, .15, .05, "
                       ".1, .6, .3, .25, .05, .7))");
  EXPECT_NEAR(f.log_evidence.value, std::log(total), 1e-12);
  for (std::size_t t = 0, stride = 1; t < y.size(); ++t, stride *= 3) {
    double second = 0;
    for (std::size_t path = 0; path < joints.size(); ++path)
      second += path / stride % 3 == 1 ? joints[path] : 0;
    EXPECT_NEAR(f.table("rows").numbers("p2")[t], second / total, 1e-12);
  }
}

TEST_P(Latent, RegimeGradientsAreDerivativesForEveryK) {
  if (single()) GTEST_SKIP() << "differences need f64";
  for (int k = 1; k <= 6; ++k) {
    const Model model = make_model(first_returns(12), fmt::format("regimes(ret, k={})", k));
    Values z = normals(model.dim(), 3);
    for (double& value : z) value = 0.5 * value - 0.7;
    const GradientCheck check = check_gradient(context(), model, z);
    EXPECT_TRUE(check.passed) << check.message;
  }
}

// On a short series, the mean likelihood over draws of the stated priors is the evidence.
TEST_P(LatentOnCpu, TheSeriesModelsPriorsAreAsStated) {
  const Values y{0.3, -0.5, 0.1, 2.5, -1.9};
  const Table table = Table().add_numbers("y", y);
  std::mt19937_64 engine(2);
  std::normal_distribution<double> normal;
  const auto gamma = [&](double shape) { return std::gamma_distribution<double>(shape)(engine); };
  const auto beta = [&](double a, double b) {
    const double first = gamma(a);
    return first / (first + gamma(b));
  };
  const auto expect_mean = [&](const Evidence& ours,
                               const std::function<double()>& log_likelihood) {
    Values logs(200'000);
    std::ranges::generate(logs, log_likelihood);
    const Evidence truth = cuelbo::weights(context(), logs).log_evidence;
    EXPECT_NEAR(ours.value, truth.value, 4 * std::hypot(ours.standard_error, truth.standard_error));
  };

  const double squares = std::inner_product(y.begin(), y.end(), y.begin(), 0.0);
  expect_mean(fitted(table, "volatility(y)").log_evidence, [&] {
    const double mu = std::log(squares / 5) + 2.5 * normal(engine);
    const double phi = 2 * beta(5, 1.5) - 1;
    const double sigma = 2 * beta(1, 3);
    double h = mu + sigma / std::sqrt(1 - phi * phi) * normal(engine);
    double total = 0;
    for (const double value : y)
      total += log_normal(
          value, 0, std::exp(std::exchange(h, mu + phi * (h - mu) + sigma * normal(engine)) / 2));
    return std::max(total, -1e4);
  });

  // The fit itself gives only a bound for so few rows, so this samples the density from a wide q.
  const double sd = std::sqrt((squares - 5 * 0.1 * 0.1) / 4);
  const Approximation wide =
      Approximation::full_rank(
          Values{0, 0, -1, -0.3, -2.4, -2.4},
          Values{0.8, 0, 0, 0, 0, 0, 0, 0.7, 0, 0, 0,   0, 0, 0, 0.5, 0, 0, 0,
                 0,   0, 0, 1, 0, 0, 0, 0,   0, 0, 1.2, 0, 0, 0, 0,   0, 0, 1.2})
          .convert(Family::student, 5);
  const Estimate e = estimate(context(), make_model(table, "regimes(y, k=2)"), wide,
                              {Bound::importance_weighted(10'000), Gradient::none, 320'000});
  expect_mean({e.value, e.standard_error, {}}, [&] {
    const std::array moves{beta(1, 3), beta(1, 3)};
    const Values joints =
        path_joints(y, {0.1 + sd * normal(engine), 0.1 + sd * normal(engine)},
                    {sd * std::sqrt(0.01 / gamma(0.25)), sd * std::sqrt(0.01 / gamma(0.25))},
                    {1 - moves[0], moves[0], moves[1], 1 - moves[1]});
    return std::log(std::accumulate(joints.begin(), joints.end(), 0.0));
  });
}

TEST_P(Latent, AShortVolatilityPathAgreesWithQuadrature) {
  const auto log_joint = [](const Values& h) {
    return log_normal(h[0], -0.4, 0.5 / 0.6) + log_normal(h[1], -0.4 + 0.8 * (h[0] + 0.4), 0.5) +
           log_normal(0, 0, std::exp(h[0] / 2)) + log_normal(1.7, 0, std::exp(h[1] / 2));
  };
  const double truth = log_integral(log_joint, {-7, -7}, {7, 7}, 400);
  const Fit f =
      fitted(Table().add_numbers("y", {0, 1.7}), "volatility(y, mu=-0.4, phi=0.8, sigma=0.5)");
  EXPECT_NEAR(f.log_evidence.value, truth, 4 * f.log_evidence.standard_error);
  EXPECT_NEAR(f.elbo.value, truth - 0.01, 0.01);
  const Figure& sampled = part_of(f.bounds, "elbo_by_monte_carlo");
  EXPECT_NEAR(sampled.value, f.elbo.value, 4 * sampled.standard_error);
  const double mean =
      std::exp(log_integral([&](const Values& h) { return log_joint(h) + std::log(h[1] + 7); },
                            {-7, -7}, {7, 7}, 400) -
               truth) -
      7;
  EXPECT_NEAR(f.table("rows").numbers("log_variance")[1], mean, 0.01);
  EXPECT_NEAR(f.table("rows").numbers("volatility")[1], std::exp(mean / 2), 0.01);
}

TEST_P(Latent, TheSp500sVolatilityHasItsBounds) {
  if (slow() || single()) GTEST_SKIP() << "many draws, in double either way";
  const Fit f = fitted(table_of("sp500"), kStatedVolatility, {.k = 1000});
  const double truth = truth_for("sp500")["stochastic_volatility"]["log_likelihood"];
  expect_never_falls(f.trace);
  EXPECT_NEAR(f.elbo.value, -3439.52, 0.05);
  EXPECT_NEAR(f.iw_bound.value, truth, 0.05);
  EXPECT_TRUE(f.log_evidence.reliable);
  EXPECT_NEAR(f.log_evidence.value, truth, 4 * f.log_evidence.standard_error);
}

TEST_P(LatentOnCpu, TheSp500PrefersVolatilityToRegimesToANormal) {
  const Comparison c = compare(
      context(),
      make_models(table_of("sp500"), {"normal(ret)", "volatility(ret)", "regimes(ret, k=2)"}),
      {.target_error = 0.02});
  EXPECT_TRUE(c.reliable);
  EXPECT_THAT((std::array{c.models[0].rank, c.models[1].rank, c.models[2].rank}),
              testing::ElementsAre(3, 1, 2));
  const Marginal& phi = c.models[1].fit.posterior.at(1);
  EXPECT_NEAR(phi.mean, 0.98, 3 * phi.sd);
  const Marginal& calm = c.models[2].fit.posterior.at(2);
  EXPECT_NEAR(calm.mean, 0.6, 3 * calm.sd);
}

TEST_P(LatentOnCpu, ALongSeriesGivesItsBoundAndSaysSo) {
  Values y = normals(20'000, 1);
  const Values shocks = normals(y.size(), 2);
  Values path{0};
  for (std::size_t t = 0; t < y.size(); ++t) {
    y[t] *= std::exp(path[t] / 2);
    path.push_back(0.9 * path[t] + 0.5 * shocks[t]);
  }
  const Fit f = fitted(Table().add_numbers("y", y), "volatility(y, mu=0, phi=0.9, sigma=0.5)",
                       {.max_samples = 1024});
  EXPECT_TRUE(f.log_evidence.lower_bound && !f.log_evidence.reliable);
  EXPECT_EQ(f.log_evidence.value, f.iw_bound.value);
  EXPECT_THAT(f.warnings, Contains(HasSubstr("only a lower bound")));
  double covered = 0;
  for (std::size_t t = 0; t < y.size(); ++t) {
    covered += f.table("rows").numbers("low")[t] < std::exp(path[t] / 2) &&
                       std::exp(path[t] / 2) < f.table("rows").numbers("high")[t]
                   ? 1
                   : 0;
  }
  EXPECT_NEAR(covered / 20'000, 0.95, 0.015);
}

TEST_P(LatentOnCpu, ARunOfZerosThatTakesOverIsRefusedByItsRows) {
  Values r = normals(400, 3);
  std::fill_n(r.begin() + 100, 40, 0);
  EXPECT_THAT(refusal(Table().add_numbers("r", r), "volatility(r)", {.max_samples = 1024}),
              HasSubstr("exactly zero in rows 101 to 140"));
}

TEST_P(LatentOnCpu, ZeroReturnsAreFittedOrRefusedByName) {
  Values y = first_returns(400).numbers("ret");
  for (std::size_t t = 0; t < y.size(); t += 10) y[t] = 0;
  for (const char* call : {"volatility(y)", "regimes(y, k=2)"}) {
    const Fit f = fitted(Table().add_numbers("y", y), call, {.max_samples = 8192});
    EXPECT_TRUE(f.converged());
    EXPECT_LT(f.log_evidence.value - f.elbo.value, 2) << call;
  }
  std::fill_n(y.begin(), 100, 0);
  EXPECT_THAT(refusal(Table().add_numbers("y", y), "volatility(y)"),
              HasSubstr("130 of the 400 values of 'y' are exactly zero"));
  EXPECT_THAT(refusal(first_returns(9), "volatility(ret, phi=0.9)"),
              HasSubstr("give all of mu, phi, sigma"));
  EXPECT_THAT(refusal(first_returns(2), "regimes(ret, k=3)"),
              HasSubstr("more regimes (3) than rows (2)"));
  EXPECT_THAT(refusal(first_returns(9),
                      "regimes(ret, means=c(0, 0), sds=c(1, 2), transition=c(.9, .2, .1, .8))"),
              HasSubstr("row 1 adds up to 1.1"));
}

}  // namespace
}  // namespace cuelbo::test
