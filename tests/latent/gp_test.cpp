#include <Eigen/Cholesky>

#include "latent/latent.hpp"
#include "linear_algebra.hpp"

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
    SCOPED_TRACE(&variant - kVariants);
    if (variant.likelihood == Likelihood::gaussian) continue;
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
    const Fit f =
        fitted(table, fmt::format("gp(y ~ 0 + x + offset(o), likelihood={}, kernel=matern12, "
                                  "signal_sd=0.8, lengthscale=2{})",
                                  name(r.likelihood), variant.trials ? ", trials=n" : ""));
    const auto evidence = [&](double log_move) {
      const double rho = std::exp(-0.5);
      return log_integral(
          [&](Values z) {
            const double prior = log_normal(z[0], 0, 0.8) +
                                 log_normal(z[1], rho * z[0], 0.8 * std::sqrt(1 - rho * rho));
            for (const double dispersion : f.tuned) z.push_back(std::log(dispersion) + log_move);
            return prior + r(z).value - PlainRegression{r.likelihood, 2}(z).value;
          },
          {-5, -5}, {5, 5}, 80);
    };
    EXPECT_NEAR(f.log_evidence.value, evidence(0), 4 * f.log_evidence.standard_error);
    EXPECT_NEAR(f.elbo.value, f.bounds.back().value, 4 * f.elbo.standard_error);
    EXPECT_GT(f.bounds.back().value, evidence(0) - 0.05);
    for (const double move : {-0.5, 0.5}) EXPECT_LT(evidence(move), evidence(0) + 0.01);
  }
}

TEST_P(LatentOnCpu, HyperparametersAreAMaximumAndTheComparisonSaysSo) {
  const Table table = table_of("mcycle");
  const Comparison c =
      compare(context(), make_models(table, {"gp(accel ~ 0 + times)", "gaussian(accel ~ times)"}));
  const Fit& f = c.models[0].fit;
  EXPECT_EQ(c.models[0].rank, 1);
  EXPECT_TRUE(f.converged() && f.log_evidence.reliable);
  EXPECT_THAT(f.warnings, Contains(HasSubstr("optimised, not integrated")));
  EXPECT_GT(f.elbo.value, truth_for("mcycle")["log_marginal_likelihood"]);
  for (std::size_t i = 0; i < 6; ++i) {
    Values h = f.tuned;
    h[i / 2] *= i % 2 == 0 ? 1.02 : 0.98;
    EXPECT_LT(fitted(table,
                     fmt::format("gp(accel ~ 0 + times, lengthscale={}, signal_sd={}, noise_sd={})",
                                 h[0], h[1], h[2]))
                  .elbo.value,
              f.elbo.value);
  }
}

TEST_P(LatentOnCpu, AGpFindsAPlantedCurveInLongData) {
  const Values x = normals(5000, 1);
  Values y = normals(5000, 2);
  for (std::size_t i = 0; i < y.size(); ++i) y[i] = std::sin(3 * x[i]) + y[i] > 0 ? 1 : 0;
  const Fit f = fitted(Table().add_numbers("x", x).add_numbers("y", y),
                       "gp(y ~ x, likelihood=probit, inducing=32)", {.max_samples = 1024});
  const Table& rows = f.table("rows");
  for (std::size_t i = 0; i < y.size(); i += 50)
    EXPECT_NEAR(rows.numbers("f")[i], std::sin(3 * x[i]), 4 * rows.numbers("f_sd")[i]);
  EXPECT_LT(rows.numbers("f_sd")[0], 0.15);
}

TEST_P(LatentOnCpu, AGpFollowsDozensOfCycles) {
  Values x(600);
  std::iota(x.begin(), x.end(), 0);
  Values y = normals(600, 1);
  for (std::size_t i = 0; i < y.size(); ++i) y[i] = std::sin(x[i] / 2) + 0.2 * y[i];
  const Fit f =
      fitted(Table().add_numbers("x", x).add_numbers("y", y), "gp(y ~ x)", {.coverage = 0.5});
  EXPECT_NEAR(f.tuned.back(), 0.2, 4 * 0.2 / std::sqrt(2 * 400));
  const Table& rows = f.table("rows");
  EXPECT_NEAR((rows.numbers("high")[9] - rows.numbers("f")[9]) / rows.numbers("f_sd")[9],
              0.6744897502, 1e-9);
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
              HasSubstr("in the rows to predict: the table has no column 'x'"));
  EXPECT_THAT(refusal(t, "gaussian(y ~ x)", {.predict = t}), HasSubstr("only a gp"));
}

}  // namespace
}  // namespace cuelbo::test
