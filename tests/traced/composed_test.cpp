// Truncation, censoring, mixtures and correlations, in whole fits.
#include <gmock/gmock.h>

#include <numbers>

#include "support/data.hpp"
#include "support/errors.hpp"
#include "support/problems.hpp"

namespace cuelbo::test {
namespace {

using namespace traced;
using testing::HasSubstr;

class Composed : public testing::Test {
 protected:
  Fit expect_evidence(double truth) {
    Fit result = fit(context_, b_.build());
    EXPECT_TRUE(result.log_evidence.reliable);
    EXPECT_NEAR(result.log_evidence.value, truth, 4 * result.log_evidence.standard_error + 1e-4);
    return result;
  }

  Context context_{{Device::cpu}};
  Builder b_;
};

TEST_F(Composed, PriorsIntegrateToOne) {
  b_.prior(b_.positive("t"), truncated(student_t(5, 1, 2), 0));
  b_.prior(b_.interval("g", 1, 3), truncated(gamma(2, 3), 1, 3));
  b_.prior(b_.interval("i", 0, 3), truncated(inverse_gamma(2, 3), 0, 3));
  b_.prior(b_.interval("b", 0.5, 1), truncated(beta(2, 3), 0.5));
  b_.prior(b_.real("m"), mixture({1, 3}, {normal(-1, 1), logistic(0.5, 1)}));
  b_.prior(b_.real("v", 2), multivariate_normal({1, -1}, cholesky(join({2, 1, 1, 3}))));
  expect_evidence(0);
}

TEST_F(Composed, FarTailsAndNarrowRangesKeepTheirNormalisers) {
  b_.prior(b_.interval("g", 45, 65), truncated(gamma(2, 1), 45, 65));
  b_.prior(b_.interval("t", 16, 36), truncated(student_t(30, 0, 1), 16, 36));
  b_.prior(b_.interval("i", 0, 0.0245), truncated(inverse_gamma(2, 1), 0, 0.0245));
  b_.prior(b_.interval("b", 0.54, 1), truncated(beta(2, 50), 0.54));
  b_.prior(b_.interval("n", 0, 1), truncated(normal(0, 1e15), 0, 1));
  b_.prior(b_.interval("h", 0, 1), truncated(half_normal(1e15), 0, 1));
  expect_evidence(0);
}

// Under LKJ(eta), every correlation has the variance 1 / (2 eta + rows - 1).
TEST_F(Composed, AnLkjPriorHasItsKnownMoments) {
  b_.prior(b_.correlation_root("rho", 4), lkj(1.5));
  const Fit result = expect_evidence(0);
  ASSERT_EQ(result.posterior.size(), 6);
  EXPECT_EQ(result.posterior[4].name, "rho[4,2]");
  for (const Marginal& own : result.posterior) {
    EXPECT_NEAR(own.mean, 0, 4 * own.sd / std::sqrt(result.log_evidence.ess));
    EXPECT_NEAR(own.sd, std::sqrt(1.0 / 6), 4 * own.sd / std::sqrt(result.log_evidence.ess));
  }
}

TEST_F(Composed, ACorrelationHasTheEvidenceOfAGrid) {
  const Values u{0.3, -1.2, 2.1, 0.8, -0.4};
  const Values v{1.5, -1.9, 3.7, 0.6, 1.1};
  const Value root = b_.correlation_root("rho", 2);
  b_.prior(root, lkj(2));
  b_.observe(join({data("u", u), data("v", v)}), multivariate_normal({0, 1}, root, join({1, 2})));
  double total = 0;
  for (int cell = 0; cell < 2000; ++cell) {
    const double r = (cell + 0.5) / 1000 - 1;
    double density = 0.75 * (1 - r * r) / 1000;
    for (std::size_t i = 0; i < u.size(); ++i) {
      const double w = (v[i] - 1) / 2;
      density *= std::exp(-(u[i] * u[i] - 2 * r * u[i] * w + w * w) / (2 - 2 * r * r)) /
                 (4 * std::numbers::pi * std::sqrt(1 - r * r));
    }
    total += density;
  }
  expect_evidence(std::log(total));
}

TEST_F(Composed, CensoringMatchesAFormulasAndComparesOnlyWithItsLike) {
  const Table table = Table()
                          .add_numbers("t", {2, 3.5, 1.2, 6, 4, 6, 2.8, 5})
                          .add_numbers("c", {0, 1, 0, 1, 0, 1, 0, 0});
  const Value t = column(table, "t");
  const Value level = b_.real("level");
  const Value shape = b_.positive("shape");
  b_.prior(level, normal(1, 2));
  b_.prior(shape, log_normal(0, 1));
  b_.observe(t, censored(weibull(shape, exp(level)), 0, where(column(table, "c"), t, kNoLimit)));
  const Fit ours = fit(context_, b_.build());
  const Fit formula = fit(
      context_,
      make_model(
          table,
          "weibull(t ~ 1, censored=c, priors=c(Intercept=normal(1, 2), shape=log_normal(0, 1)))"));
  EXPECT_NEAR(
      ours.log_evidence.value, formula.log_evidence.value,
      4 * std::hypot(ours.log_evidence.standard_error, formula.log_evidence.standard_error));
  EXPECT_EQ(ours.model.observations.fingerprint, formula.model.observations.fingerprint);
  EXPECT_NE(ours.model.observations.fingerprint,
            make_model(table, "weibull(t ~ 1)").info().observations.fingerprint);
}

// With a mean from Normal(0, 1), a row is below 0 half the time.
TEST_F(Composed, ARowAtTheLowerLimitHasTheChanceBelowIt) {
  const Value mean = b_.real("mean");
  b_.prior(mean, normal(0, 1));
  b_.observe(data("y", Values{0}), censored(normal(mean, 0.7), 0));
  expect_evidence(std::log(0.5));
}

TEST_F(Composed, ACovarianceThatOnlyDrawsRevealIsNan) {
  const Value scale = b_.positive("scale");
  b_.prior(scale, exponential(1));
  b_.prior(b_.real("z", 2), multivariate_normal({0, 0}, scale * join({2, 1, 1, 2})));
  EXPECT_THAT([&] { fit(context_, b_.build()); }, testing::ThrowsMessage<Error>(HasSubstr("NaN")));
}

TEST_F(Composed, MistakesAreNamed) {
  const Value x = b_.positive("x");
  const Value y = data("y", Values{1, 2, 5});
  for (const auto& [mistake, message] : std::vector<std::pair<std::function<void()>, std::string>>{
           {[&] { truncated(gamma(x, 1), 1); }, "distribution function is not known"},
           {[&] { truncated(exponential(x), -2, -1); }, "none of its support"},
           {[&] { truncated(poisson(x), 3); }, "limits of 1 and infinity"},
           {[&] { b_.observe(y, truncated(normal(x, 1), 0, 4)); }, "'y', row 3, is 5, outside"},
           {[&] { b_.observe(y, censored(normal(x, 1), 1.5)); }, "'y', row 1, is 1, outside"},
           {[&] { b_.prior(x, censored(normal(0, 1), 0)); }, "is for data"},
           {[&] { b_.prior(x, truncated(normal(0, 1), 1)); }, "not the support of its prior"},
           {[&] { mixture({1, 1}, {normal(x, 1), poisson(x)}); }, "only one is discrete"},
           {[&] { mixture(y, {normal(x, 1)}); }, "has 3 and 1"},
           {[&] { cholesky(join({1, 0.9, 0, 1})); }, "not symmetric"},
           {[&] { multivariate_normal({0, 0}, join({x, 0.9, 0.9, x})); }, "cholesky first"},
           {[&] { multivariate_normal({0, 0}, join({2, x, x, 2})); }, "cholesky first"},
           {[&] { truncated(gamma(2, 1), 4000, 5000); }, "no probability"},
           {[&] { cholesky(y); }, "not a square matrix"},
           {[&] { cholesky(join({1, 2, 2, 1})); }, "not positive definite"},
           {[&] { multivariate_normal({0, 0}, join({2, 1, 1, 2})); }, "cholesky first"},
           {[&] { b_.observe(y, multivariate_normal({x, x}, join({1, 0, 0, 1}))); },
            "not 2 columns"},
           {[&] { b_.prior(b_.interval("w", -1, 1, 4), lkj(1)); }, "not the support of its prior"}})
    EXPECT_THAT(error_from(mistake), HasSubstr(message));
}

}  // namespace
}  // namespace cuelbo::test
