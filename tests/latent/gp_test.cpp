#include <Eigen/Cholesky>

#include "base/linear_algebra.hpp"
#include "latent/latent.hpp"

namespace cuelbo::test {
namespace {

TEST_P(Latent, McyclesSparseBoundRisesToTheExactEvidence) {
  const double truth = truth_for("mcycle")["log_marginal_likelihood"];
  Values bounds;
  for (const int points : {2, 4, 8, 12, 16, 24, 40}) {
    const Fit f = fitted(
        table_of("mcycle"),
        fmt::format("gp(accel ~ 0 + times, signal_sd=45, lengthscale=5, noise_sd=22, inducing={})",
                    points));
    EXPECT_LT(f.elbo.value, truth + 1e-7);
    // The verdict rests on an upper bound, so it may doubt a good figure, but never trusts a bad
    // one.
    EXPECT_TRUE(f.log_evidence.lower_bound || truth - f.elbo.value < 0.1) << points;
    EXPECT_TRUE(points < 24 || !f.log_evidence.lower_bound) << points;
    bounds.push_back(f.elbo.value);
  }
  expect_never_falls(bounds);
  EXPECT_LT(bounds.front(), truth - 100);
  EXPECT_NEAR(bounds.back(), truth, 1e-6);
}

double plain_kernel(const std::string& kernel, double r) {
  if (kernel == "matern12") return std::exp(-r);
  if (kernel == "matern32") return (1 + std::sqrt(3) * r) * std::exp(-std::sqrt(3) * r);
  if (kernel == "matern52")
    return (1 + std::sqrt(5) * r + 5 * r * r / 3) * std::exp(-std::sqrt(5) * r);
  return std::exp(-r * r / 2);
}

TEST_P(Latent, WithEveryInputAGpIsExactEvenIfInputsRepeat) {
  using detail::Matrix;
  using detail::Vector;
  const Values a{0, 1, 1, 2.5, 4, 4, 6, 3};  // the last is to be predicted
  const Values b{10, 30, 30, 20, 50, 10, 40, 25};
  const Values y{1, 2.5, 2, 0.5, -1, 0, 3};
  const Table table = Table()
                          .add_numbers("a", {a.begin(), a.end() - 1})
                          .add_numbers("b", {b.begin(), b.end() - 1})
                          .add_numbers("y", y);
  for (const std::string kernel : {"squared_exponential", "matern12", "matern32", "matern52"}) {
    const Matrix k = Matrix::NullaryExpr(8, 8, [&](std::size_t i, std::size_t j) {
      return 9 + 4 * plain_kernel(kernel, std::hypot((a[i] - a[j]) / 2, (b[i] - b[j]) / 30));
    });
    const Eigen::LLT<Matrix> root(k.topLeftCorner(7, 7) + 0.25 * Matrix::Identity(7, 7));
    const Vector solved = root.solve(detail::as_vector(y));
    const Fit f = fitted(table,
                         "gp(y ~ a + b, kernel=" + kernel +
                             ", signal_sd=2, lengthscale=c(2, 30), noise_sd=0.5, prior_scale=3)",
                         {.predict = Table().add_numbers("b", {b[7]}).add_numbers("a", {a[7]})});
    EXPECT_NEAR(f.log_evidence.value,
                7 * log_normal(0, 0, 1) - solved.dot(detail::as_vector(y)) / 2 -
                    root.matrixLLT().diagonal().array().log().sum(),
                1e-7)
        << kernel;
    const Vector cross = k.col(7).head(7);
    const double variance = 13 - cross.dot(root.solve(cross));
    EXPECT_NEAR(f.table("predictions").numbers("fitted")[0], cross.dot(solved), 1e-7);
    EXPECT_NEAR(f.table("predictions").numbers("y_high")[0],
                cross.dot(solved) + 1.959964 * std::sqrt(variance + 0.25), 1e-6);
    EXPECT_NEAR(f.table("rows").numbers("fitted")[3], k.col(3).head(7).dot(solved), 1e-7);
  }
}

TEST_P(Latent, ASampledGpAgreesWithQuadratureUnderEveryLikelihood) {
  for (const Variant& variant : kVariants) {
    if (slow() && single()) break;
    SCOPED_TRACE(&variant - kVariants.data());
    const detail::LikelihoodTraits& traits = detail::traits_of(variant.likelihood);
    if (traits.has_normal_errors()) continue;
    // Two distinct inputs, so that f is a pair of numbers.
    PlainRegression r = random_regression(variant, 12, 2);
    Values x;
    for (std::size_t i = 0; i < 12; ++i) {
      x.push_back(static_cast<double>(i % 2));
      r.x[2 * i] = 1 - x[i];
      r.x[2 * i + 1] = x[i];
    }
    Table table = Table().add_numbers("y", r.y).add_numbers("x", x).add_numbers("o", r.offset);
    if (variant.trials) table.add_numbers("n", r.trials);
    const char* dispersion = traits.extras.empty() ? nullptr
                             : traits.has_scale()  ? "noise_sd"
                                                   : traits.extras[0].name;
    // Each draw of a dispersion takes several passes, which a simulator cannot afford.
    if (dispersion != nullptr && slow()) continue;
    const Fit f = fitted(
        table,
        fmt::format(
            "gp(y ~ 0 + x + offset(o), likelihood={}, kernel=matern12, signal_sd=0.8, "
            "lengthscale=2{}{})",
            name(r.likelihood), variant.trials ? ", trials=n" : "",
            dispersion ? fmt::format(", priors=c({}=log_normal(0.5, 0.5))", dispersion) : ""),
        {.max_samples = dispersion ? 1024 : 16384});
    const auto log_joint = [&](const Values& z) {
      const double rho = std::exp(-0.5);
      return log_normal(z[0], 0, 0.8) +
             log_normal(z[1], rho * z[0], 0.8 * std::sqrt(1 - rho * rho)) +
             (dispersion ? log_normal(z[2], 0.5, 0.5) : 0) + r.log_likelihood(z).value;
    };
    const auto given_dispersion = [&](const Values& own) {
      return log_integral([&](const Values& z) { return log_joint({z[0], z[1], own[0]}); },
                          {-4, -4}, {4, 4}, 50);
    };
    const double evidence = dispersion ? log_integral(given_dispersion, {-2}, {3}, 20)
                                       : log_integral(log_joint, {-5, -5}, {5, 5}, 80);
    EXPECT_TRUE(f.log_evidence.reliable);
    EXPECT_NEAR(f.log_evidence.value, evidence, 4 * f.log_evidence.standard_error);
    EXPECT_LT(f.elbo.value, evidence + 4 * f.elbo.standard_error);
    if (dispersion != nullptr) continue;
    EXPECT_NEAR(f.elbo.value, f.bounds.back().value, 4 * f.elbo.standard_error);
    EXPECT_GT(f.bounds.back().value, evidence - 0.05);
  }
}

TEST_P(LatentOnCpu, IntegratedHyperparametersAgreeWithQuadrature) {
  using detail::Matrix;
  using detail::Vector;
  const Values x{0, 1, 2, 3.5, 4, 6, 7, 9, 11};  // the last is to be predicted
  const Values y{1.2, 2.3, 2.6, 0.9, 0.1, -0.4, 0.8, 2.9};
  // Sums over a grid of the logs of the lengthscale, the signal's sd and the noise's, in prior sds.
  double total = 0;
  double noise_mean = 0;
  std::vector<std::array<double, 3>> predictions;  // a weight, and the mean and the sd of f
  const Vector grid = Vector::LinSpaced(19, -4.5, 4.5);
  for (const double a : grid) {
    for (const double b : grid) {
      for (const double c : grid) {
        const double noise = std::exp(-1 + 0.5 * c);
        const Matrix k = Matrix::NullaryExpr(9, 9, [&](std::size_t i, std::size_t j) {
          return 4 + std::exp(b) *
                         plain_kernel("matern52", std::abs(x[i] - x[j]) / std::exp(0.7 + 0.5 * a));
        });
        const Eigen::LLT<Matrix> root(k.topLeftCorner(8, 8) +
                                      noise * noise * Matrix::Identity(8, 8));
        const Vector centred = detail::as_vector(y).array() - 1;
        const double weight = std::exp(11 * log_normal(0, 0, 1) - (a * a + b * b + c * c) / 2 -
                                       centred.dot(root.solve(centred)) / 2) /
                              root.matrixLLT().diagonal().prod() / 8;
        const Vector cross = k.col(8).head(8);
        predictions.push_back({weight, 1 + cross.dot(root.solve(centred)),
                               std::sqrt(k(8, 8) - cross.dot(root.solve(cross)))});
        total += weight;
        noise_mean += weight * noise;
      }
    }
  }
  const Table table = Table().add_numbers("x", {x.begin(), x.end() - 1}).add_numbers("y", y);
  for (const std::string sparse : {"", ", inducing=8"}) {
    const Fit f = fitted(table,
                         "gp(y ~ x, kernel=matern52, priors=c(lengthscale[x]=log_normal(0.7, 0.5), "
                         "signal_sd=log_normal(0, 0.5), noise_sd=log_normal(-1, 0.5), "
                         "Intercept=normal(1, 2))" +
                             sparse + ")",
                         {.max_samples = 4096, .predict = Table().add_numbers("x", {x.back()})});
    EXPECT_TRUE(f.log_evidence.reliable && f.tuned.empty());
    EXPECT_NEAR(f.log_evidence.value, std::log(total), 4 * f.log_evidence.standard_error);
    EXPECT_LT(f.elbo.value, std::log(total) + 4 * f.elbo.standard_error);
    const Marginal& noise = f.posterior.at(2);
    EXPECT_NEAR(noise.mean, noise_mean / total, 4 * noise.sd / std::sqrt(f.log_evidence.ess));
    double above = 0;
    const double high = f.table("predictions").numbers("high")[0];
    for (const auto& [weight, mean, sd] : predictions)
      above += weight / total * std::erfc((high - mean) / sd / std::sqrt(2)) / 2;
    // Over 128 draws, whose own chances of passing it have an sd of about 0.03.
    EXPECT_NEAR(above, 0.025, 4 * 0.03 / std::sqrt(128));
  }
}

// Counts with no extra spread say only that phi is large, and leave the rest to its prior.
// tail.
TEST_P(LatentOnCpu, APlateauInAHyperparameterIsCounted) {
  Values y(60);
  std::mt19937_64 engine(1);
  for (double& count : y) count = std::binomial_distribution<int>(400, 0.05)(engine);
  // f is all but constant, so this is a regression on the intercept alone.
  const Table table = Table().add_numbers("x", normals(60, 1)).add_numbers("y", y);
  const Evidence plain = fitted(table, "negbin(y ~ 1)").log_evidence;
  const Evidence e = fitted(table, "gp(y ~ x, likelihood=negbin, inducing=2, signal_sd=1e-6)",
                            {.max_samples = 2048})
                         .log_evidence;
  EXPECT_TRUE(e.reliable);
  EXPECT_NEAR(e.value, plain.value, 4 * std::hypot(e.standard_error, plain.standard_error));
}

TEST_P(LatentOnCpu, OnAStraightLineTheLineWinsInAnyUnits) {
  const Table table = read_table(data_file("../tests/faults/straight.csv"));
  const Comparison c = compare(context(), make_models(table, {"gp(y ~ x)", "gaussian(y ~ x)"}),
                               {.max_samples = 4096});
  EXPECT_TRUE(c.reliable);
  EXPECT_LT(c.models[0].probability, 0.3);
  const Evidence& e = c.models[0].fit.log_evidence;
  const Evidence scaled =
      fitted(table, "gp(I(y * 1e6 + 1e9) ~ I(x / 1e8))", {.seed = 1, .max_samples = 4096})
          .log_evidence;
  EXPECT_NEAR(scaled.value + 40 * std::log(1e6), e.value,
              4 * std::hypot(e.standard_error, scaled.standard_error));
}

TEST_P(LatentOnCpu, AYearlyCycleIsNotTakenForNoise) {
  const Fit f = fitted(read_table(data_file("../tests/faults/seasons.csv")), "gp(y ~ x)",
                       {.max_samples = 1024});
  // The exact process's maximum is -183.54, at these values.
  EXPECT_NEAR(f.posterior.at(0).mean, 5.06, 2 * f.posterior.at(0).sd);
  EXPECT_NEAR(f.posterior.at(2).mean, 0.278, 2 * f.posterior.at(2).sd);
  EXPECT_TRUE(f.log_evidence.reliable);
  EXPECT_LT(f.log_evidence.value, -183.54);
  EXPECT_GT(f.log_evidence.value, -183.54 - 20);
}

TEST_P(LatentOnCpu, AGpFindsAPlantedCurveInLongData) {
  const Values x = normals(5000, 1);
  Values y = normals(5000, 2);
  for (std::size_t i = 0; i < y.size(); ++i) y[i] = std::sin(3 * x[i]) + y[i] > 0 ? 1 : 0;
  const Fit f = fitted(Table().add_numbers("x", x).add_numbers("y", y),
                       "gp(y ~ x, likelihood=probit, inducing=32, lengthscale=0.6, signal_sd=1)",
                       {.max_samples = 1024});
  const Table& rows = f.table("rows");
  for (std::size_t i = 0; i < y.size(); i += 50)
    EXPECT_NEAR(rows.numbers("f")[i], std::sin(3 * x[i]), 4 * rows.numbers("f_sd")[i]);
  EXPECT_LT(rows.numbers("f_sd")[0], 0.15);
}

TEST_P(LatentOnCpu, AGpFollowsDozensOfCycles) {
  Values x(300);
  std::iota(x.begin(), x.end(), 0);
  Values y = normals(300, 1);
  for (std::size_t i = 0; i < y.size(); ++i) y[i] = std::sin(x[i] / 1.5) + 0.2 * y[i];
  const Fit f =
      fitted(Table().add_numbers("x", x).add_numbers("y", y), "gp(y ~ x)", {.max_samples = 1024});
  EXPECT_NEAR(f.posterior.back().mean, 0.2, 4 * 0.2 / std::sqrt(2 * 200));
}

TEST_P(LatentOnCpu, BadGpInputNamesItsCause) {
  const Table t = Table()
                      .add_numbers("y", {1, 2, 4})
                      .add_numbers("x", {1, 2, 3})
                      .add_numbers("same", {3, 3, 3});
  EXPECT_THAT(refusal(t, "gp(y ~ same)"), HasSubstr("'same' is constant"));
  EXPECT_THAT(refusal(t, "gp(y ~ x, kernel=matern)"), HasSubstr("matern12"));
  EXPECT_THAT(refusal(t, "gp(y ~ x, likelihood=poisson, noise_sd=1)"),
              HasSubstr("have a noise_sd"));
  EXPECT_THAT(refusal(t, "gp(y ~ x)", {.predict = Table().add_numbers("z", {1})}),
              HasSubstr("in the rows to predict: the table lacks 1 of the fit's columns: 'x'"));
  EXPECT_THAT(refusal(t, "gp(y ~ x, priors=c(sigma=exponential(1)))"), HasSubstr("noise_sd"));
  EXPECT_THAT(refusal(t, "gp(y ~ x, priors=c(noise_sd=normal(0, 1)))"), HasSubstr("above 0"));
  EXPECT_THAT(refusal(t, "gp(y ~ x, priors=c(Intercept=cauchy(0, 1)))"),
              HasSubstr("must be normal"));
  EXPECT_THAT(refusal(t, "gaussian(y ~ x)", {.predict = t}), HasSubstr("takes no predict"));
}

}  // namespace
}  // namespace cuelbo::test
