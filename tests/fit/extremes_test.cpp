// Data at the edges of what a double holds.
#include <gmock/gmock.h>

#include "support/errors.hpp"
#include "support/problems.hpp"

namespace cuelbo::test {
namespace {

using testing::HasSubstr;

class Extremes : public testing::Test {
 protected:
  Fit fit_to(const Values& x, const Values& y, const char* call) {
    return fit(context_, make_model(Table().add_numbers("x", x).add_numbers("y", y), call));
  }
  static Values times(Values values, double factor) {
    for (double& value : values) value *= factor;
    return values;
  }

  Context context_{{Device::cpu}};
  PlainRegression data_ = random_regression({Likelihood::gaussian}, 100, 1);
};

TEST_F(Extremes, ATinyPredictorOnlyRescalesItsCoefficient) {
  const char* call = "gaussian(y ~ x, standardize=false)";
  const double usual = fit_to(data_.x, data_.y, call).posterior[1].sd;
  EXPECT_NEAR(fit_to(times(data_.x, 1e-200), data_.y, call).posterior[1].sd * 1e-200, usual,
              0.02 * usual);
}

TEST_F(Extremes, AHugeLogDensityIsNoSurerThanItsRounding) {
  const Fit result = fit_to(data_.x, times(data_.y, 1e13), "gaussian(y ~ x, prior_scale=1)");
  EXPECT_GT(result.elbo.standard_error, 1e-16 * -result.elbo.value);
  EXPECT_FALSE(result.elbo.reliable);
  EXPECT_FALSE(result.log_evidence.reliable);
  EXPECT_THAT(result.warnings, testing::Contains(HasSubstr("too large")));
}

// Ten rows say nothing of 140 of the 150 directions, where the posterior is still the prior.
TEST_F(Extremes, CollapsedWeightsDoNotShrinkThePosterior) {
  const PlainRegression wide = random_regression({Likelihood::logistic}, 10, 150);
  const Model model = make_regression({.likelihood = Likelihood::logistic,
                                       .predictors = wide.x,
                                       .response = wide.y,
                                       .intercept = false,
                                       .prior_scale = 10});
  const Fit result =
      fit(context_, model,
          {.max_iterations = 20, .max_samples = 1024, .method = Evidence::Method::importance});
  ASSERT_LT(result.log_evidence.ess, 20);
  double variance = 0;
  for (const Marginal& m : result.posterior) variance += m.sd * m.sd / 100;
  EXPECT_NEAR(variance, 145, 7);
  EXPECT_THAT(result.warnings, testing::Contains(HasSubstr("normal approximation")));
}

TEST_F(Extremes, AStudentResponseOfMostlyTiesIsRefused) {
  for (const double tie : {0, 3}) {
    Values y = data_.y;
    std::fill(y.begin() + 10, y.end(), tie);
    EXPECT_THAT(error_from([&] { return fit_to(data_.x, y, "student(y ~ x)"); }),
                HasSubstr("no proper posterior"));
  }
}

}  // namespace
}  // namespace cuelbo::test
