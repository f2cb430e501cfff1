// Stopping, and posteriors that are awkward to fit.
#include <gmock/gmock.h>

#include <random>

#include <Eigen/Cholesky>
#include "support/data.hpp"
#include "support/errors.hpp"
#include "support/problems.hpp"

namespace cuelbo::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

Fit fit_on_cpu(const Model& model, const FitOptions& options = {},
               Precision precision = Precision::f64) {
  Context context({Device::cpu, precision});
  return fit(context, model, options);
}

void expect_evidence(const Fit& fit, double truth) {
  EXPECT_TRUE(fit.converged());
  EXPECT_TRUE(fit.log_evidence.reliable);
  EXPECT_NEAR(fit.log_evidence.value, truth, std::min(0.02, 4 * fit.log_evidence.standard_error));
}

/// For two unknowns, over 15 posterior sds each way.
void expect_quadrature(const PlainRegression& r) {
  for (const Precision precision : {Precision::f64, Precision::f32}) {
    const Fit result = fit_on_cpu(r.model(), {}, precision);
    const Values mean = result.q.mean();
    const Values sd = result.q.sd();
    expect_evidence(result, log_integral([&](const Values& z) { return r(z).value; },
                                         {mean[0] - 15 * sd[0], mean[1] - 15 * sd[1]},
                                         {mean[0] + 15 * sd[0], mean[1] + 15 * sd[1]}, 200));
  }
}

TEST(Stopping, DoesNotDependOnTheSizeOfTheElbo) {
  const FitOptions cold{.start = Approximation::mean_field(Values{-4}, Values{0.1})};
  std::vector<int> iterations;
  for (const double log_evidence : {-1.515512, 0.0, -1e6}) {
    const Fit result = fit_on_cpu(make_gaussian_target({{0.5}, {0.5}, log_evidence}), cold);
    EXPECT_TRUE(result.converged());
    EXPECT_NEAR(result.q.mean()[0], 0.5, 0.01);
    EXPECT_NEAR(result.q.sd()[0], std::sqrt(0.5), 0.01);
    EXPECT_NEAR(result.elbo.value, log_evidence, 1e-3);
    EXPECT_EQ(std::ssize(result.trace), result.iterations + 1);
    iterations.push_back(result.iterations);
  }
  EXPECT_NEAR(iterations[1], iterations[0], 2);
  EXPECT_NEAR(iterations[2], iterations[0], 2);
}

TEST(Stopping, AFitCutOffSaysSo) {
  const Model model = model_of("pima.csv", kPimaSmall);
  const Fit cut = fit_on_cpu(model, {.start = Approximation::mean_field(5), .max_iterations = 1});
  EXPECT_EQ(cut.stop, Stop::iteration_limit);
  EXPECT_EQ(cut.iterations, 1);
  EXPECT_THAT(cut.warnings, Contains(HasSubstr("did not converge")));
}

TEST(ColdStart, ReachesTheOptimumOnRawCovariates) {
  const Model model = model_of(
      "pima.csv", "logistic(type ~ npreg + glu + bmi + ped, prior_scale=10, standardize=false)");
  const Fit result = fit_on_cpu(model, {.start = Approximation::mean_field(5)});
  EXPECT_NEAR(result.elbo.value, -263.1865, 0.01);
  expect_evidence(result, -263.18208);
}

TEST(MeanField, FindsTheClosedFormOptimum) {
  // For unit variances and correlation rho, its sds are sqrt(1 - rho^2), and so is exp(ELBO).
  const Model model = make_gaussian_target({{1, -2}, {1, 0.99, 0.99, 1}});
  const Fit result =
      fit_on_cpu(model, {.family = Family::mean_field, .start = Approximation::mean_field(2)});
  const double shrink = std::sqrt(1 - 0.99 * 0.99);
  EXPECT_NEAR(result.q.sd()[1], shrink, 0.01 * shrink);
  EXPECT_NEAR(result.elbo.value, std::log(shrink), 4 * result.elbo.standard_error);
  EXPECT_NEAR(result.posterior[1].sd, 1, 0.02);
  expect_evidence(result, 0);
}

TEST(AwkwardData, PerfectSeparation) {
  for (const Likelihood likelihood : {Likelihood::logistic, Likelihood::probit}) {
    PlainRegression r{.likelihood = likelihood, .features = 2, .prior_scale = 10};
    for (int i = 0; i < 20; ++i) {
      r.x.insert(r.x.end(), {1, (i - 7.5) / 12});
      r.y.push_back(i > 7 ? 1 : 0);
    }
    expect_quadrature(r);
  }
}

TEST(AwkwardData, CountsInTheThousands) {
  std::mt19937_64 engine(4);
  PlainRegression poisson{.likelihood = Likelihood::poisson, .features = 2, .prior_scale = 10};
  PlainRegression negbin{.likelihood = Likelihood::negbin, .features = 1, .prior_scale = 10};
  for (int i = 0; i < 25; ++i) {
    poisson.x.insert(poisson.x.end(), {1, i - 10.0});
    poisson.y.push_back(std::poisson_distribution(4000 * std::exp(0.1 * i))(engine));
    negbin.x.push_back(1);
    negbin.y.push_back(std::negative_binomial_distribution(3, 0.0005)(engine));
  }
  expect_quadrature(poisson);
  expect_quadrature(negbin);
}

TEST(AwkwardData, DuplicateColumns) {
  Table table;
  table.add_numbers("a", {1, 2, 3, 4, 5}).add_numbers("b", {1, 2, 3, 4, 5});
  table.add_numbers("y", {1, 3, 2, 5, 4});
  const Fit result = fit_on_cpu(make_model(table, "gaussian(y ~ a + b, prior_scale=2)"));
  expect_evidence(result, -11.692396);
  EXPECT_NEAR(result.posterior[2].mean, 0.587, 0.05);
  EXPECT_NEAR(result.posterior[2].sd, 1.464, 0.05);
}

/// Raw years and their squares. Given sigma the evidence is a normal density, which is taken here
/// through the n x n covariance in long double.
TEST(AwkwardData, CollinearRawCovariates) {
  constexpr std::size_t kRows = 14;
  PlainRegression r{.likelihood = Likelihood::gaussian, .features = 3, .prior_scale = 1};
  for (std::size_t i = 0; i < kRows; ++i) {
    const auto year = static_cast<double>(2000 + i);
    r.x.insert(r.x.end(), {1, year, year * year});
    r.y.push_back(0.1 * year - 200 + 0.5 * std::sin(year * year));
  }
  const auto given_sigma = [&](const Values& log_sigma) {
    const long double variance = std::exp(2 * log_sigma[0]);
    std::vector<long double> y(r.y.begin(), r.y.end());
    long double c[kRows][kRows];
    for (std::size_t i = 0; i < kRows * kRows; ++i) {
      const long double years = r.x[i / kRows * 3 + 1] * r.x[i % kRows * 3 + 1];
      c[i / kRows][i % kRows] = 1 + years + years * years + (i / kRows == i % kRows ? variance : 0);
    }
    long double sum = 0.5 * std::log(2 / M_PI) - variance / 2 + log_sigma[0];
    for (std::size_t i = 0; i < kRows; ++i) {
      sum -= (std::log(2 * M_PI * c[i][i]) + y[i] * y[i] / c[i][i]) / 2;
      for (std::size_t j = i + 1; j < kRows; ++j) {
        y[j] -= c[j][i] / c[i][i] * y[i];
        for (std::size_t k = i + 1; k < kRows; ++k) c[j][k] -= c[j][i] / c[i][i] * c[i][k];
      }
    }
    return static_cast<double>(sum);
  };
  expect_evidence(fit_on_cpu(r.model()), log_integral(given_sigma, {-2.5}, {2}, 200));
}

TEST(AwkwardData, RoundingThatSpoilsSinglePrecisionIsReported) {
  PlainRegression r = random_regression({Likelihood::gaussian}, 200, 2);
  r.prior_scale = 100;
  for (std::size_t i = 0; i < r.y.size(); ++i) {
    r.x[2 * i] += 3e7;
    r.x[2 * i + 1] += 3e7;
  }
  EXPECT_TRUE(fit_on_cpu(r.model()).log_evidence.reliable);
  const Fit rounded = fit_on_cpu(r.model(), {.max_samples = 20000}, Precision::f32);
  EXPECT_FALSE(rounded.log_evidence.reliable);
  EXPECT_THAT(rounded.warnings, Contains(HasSubstr("Use f64")));
}

TEST(AwkwardData, AnExactFitIsRefused) {
  Table table;
  table.add_numbers("x", {1, 2, 3, 4, 5, 7}).add_numbers("y", {3, 5, 7, 9, 11, 15});
  table.add_numbers("same", Values(6, 0.1));
  for (const char* call : {"gaussian(y ~ x)", "student(y ~ x)", "gaussian(same ~ 1)"}) {
    EXPECT_THAT(error_from([&] { return fit_on_cpu(make_model(table, call)); }),
                HasSubstr("fit the response exactly"));
  }
}

TEST(AwkwardData, AFunnelOfMoreColumnsThanRowsNeedsItsStructure) {
  PlainRegression r = random_regression({Likelihood::gaussian}, 20, 40);
  r.prior_scale = 1;
  r.offset.clear();
  const Fit plain =
      fit_on_cpu(r.model(), {.max_samples = 20000, .method = Evidence::Method::importance});
  EXPECT_FALSE(plain.log_evidence.reliable);
  EXPECT_THAT(plain.warnings, Contains(HasSubstr("unreliable")));

  const Eigen::Map<const Eigen::MatrixXd> columns(r.x.data(), 40, 20);
  const auto given_sigma = [&](const Values& log_sigma) {
    const double variance = std::exp(2 * log_sigma[0]);
    Eigen::MatrixXd covariance = columns.transpose() * columns;
    covariance.diagonal().array() += variance;
    const Eigen::LLT<Eigen::MatrixXd> root(covariance);
    return 0.5 * std::log(2 / M_PI) - variance / 2 + log_sigma[0] - 10 * std::log(2 * M_PI) -
           root.matrixLLT().diagonal().array().log().sum() -
           root.matrixL().solve(Eigen::Map<const Eigen::VectorXd>(r.y.data(), 20)).squaredNorm() /
               2;
  };
  const Evidence e = fit_on_cpu(r.model()).log_evidence;
  EXPECT_TRUE(e.reliable);
  EXPECT_NEAR(e.value, log_integral(given_sigma, {-14}, {2}, 400), 4 * e.standard_error);
}

TEST(DefaultPriors, ShiftTheEvidenceByTheJacobianWhenUnitsChange) {
  const Evidence plain =
      fit_on_cpu(model_of("stackloss.csv", "student(stack_loss ~ .)")).log_evidence;
  const Fit scaled =
      fit_on_cpu(model_of("stackloss.csv", "student(I(1e6 * stack_loss + 1e9) ~ .)"));
  EXPECT_NEAR(scaled.log_evidence.value, plain.value - 21 * std::log(1e6), plain.standard_error);
}

TEST(FitOptions, AreRefusedByName) {
  const Model model = make_gaussian_target({{0}, {1}});
  EXPECT_THAT(error_from([&] { return fit_on_cpu(model, {.target_error = NAN}); }),
              HasSubstr("target_error"));
  EXPECT_THAT(
      error_from([&] { return fit_on_cpu(model, {.start = Approximation::mean_field(2)}); }),
      HasSubstr("start has 2"));
  EXPECT_THAT(
      error_from([] { return fit_on_cpu(make_gaussian_target({Values(3000), Values(3000, 1)})); }),
      HasSubstr("up to 2048"));
}

}  // namespace
}  // namespace cuelbo::test
