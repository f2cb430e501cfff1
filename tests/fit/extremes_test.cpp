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
