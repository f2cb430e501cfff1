// A lognormal model is a gaussian one of log y, less the sum of log y.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <numeric>

#include "support/errors.hpp"
#include "support/platforms.hpp"
#include "support/problems.hpp"

namespace cuelbo::test {
namespace {

class Lognormal : public OnPlatform {
 protected:
  /// Far from 1, so that a Jacobian taken in f32 would show.
  static constexpr double kUnit = 1e30;

  Lognormal() {
    for (std::size_t i = 0; i < r_.y.size(); ++i) {
      r_.y[i] *= kUnit;
      logs_.push_back(std::log(r_.y[i]));
      groups_.push_back(i < r_.y.size() / 2 ? 0 : 1);
    }
    table_.add_numbers("y", r_.y).add_numbers("x", r_.x).add_numbers("g", groups_);
  }

  [[nodiscard]] double sum_of_logs(std::size_t first = 0, std::size_t count = 12) const {
    const auto own = std::span(logs_).subspan(first, count);
    return std::reduce(own.begin(), own.end());
  }

  PlainRegression r_ = random_regression({Likelihood::lognormal}, 12, 1);
  Values logs_;
  Values groups_;
  Table table_;
};

TEST_P(Lognormal, HasTheEvidenceOfAGridUnderItsDefaultPriors) {
  const double mean = sum_of_logs() / 12;
  double squares = 0;
  for (const double value : logs_) squares += (value - mean) * (value - mean);
  const double width = 2.5 * std::sqrt(squares / 11);
  const PlainRegression ones{Likelihood::lognormal, 1, Values(12, 1), r_.y};
  const double truth = log_integral(
      [&](const Values& z) {
        const double distance = std::hypot(z[0] - mean, std::exp(z[1])) / width;
        return ones.log_likelihood(z).value - 0.5 * distance * distance + z[1] -
               std::log(std::acos(-1) * width * width);
      },
      {mean - 4, -3}, {mean + 4, 3}, 120);
  const Model model = make_model(table_, "lognormal(y ~ 1)");
  EXPECT_NEAR(sweep(context(), {model}).models[0].log_evidence.value, truth, 1e-4);
  if (slow()) return;
  const Comparison c = compare(context(), {model, make_model(table_, "gamma(y ~ 1)")});
  const Evidence& e = c.models[0].fit.log_evidence;
  EXPECT_TRUE(e.reliable);
  EXPECT_NEAR(e.value, truth, 4 * e.standard_error);
  EXPECT_NEAR(c.models[0].probability + c.models[1].probability, 1, 1e-12);
}

TEST_P(Lognormal, IsGaussianOnTheLogInEverySweep) {
  const Sweep own = sweep_subsets(context(), table_, {"lognormal(y ~ x + g)"});
  const Sweep other = sweep_subsets(context(), table_, {"gaussian(log(y) ~ x + g)"});
  ASSERT_EQ(own.models.size(), 4);
  for (std::size_t i = 0; i < 4; ++i) {
    EXPECT_NEAR(own.models[i].log_evidence.value,
                other.models[i].log_evidence.value - sum_of_logs(), 1e-9);
  }
  const auto by_group = [&](const char* call) {
    return sweep_repeats(context(), table_, {.call = call, .by = "g"}).models.at(1);
  };
  EXPECT_NEAR(by_group("lognormal(y ~ x)").log_evidence.value,
              by_group("gaussian(log(y) ~ x)").log_evidence.value - sum_of_logs(6, 6), 1e-9);
  // A gamma model's intercept is the log of the mean, and not of the median.
  if (slow()) return;
  const Sweep mixed = sweep_calls(context(), table_, {"lognormal(y ~ x)", "gamma(y ~ x)"});
  EXPECT_TRUE(mixed.ranked && mixed.coefficients.empty());
}

TEST_P(Lognormal, IsGaussianOnTheLogInAProcess) {
  for (const char* options : {"", ", noise_sd=0.9, inducing=5"}) {
    if (slow() && *options == 0) continue;
    const auto fitted = [&](const char* response, const char* likelihood) {
      const std::string call = fmt::format(
          "gp({} ~ x, likelihood={}, lengthscale=2, signal_sd=1{})", response, likelihood, options);
      return fit(context(), make_model(table_, call), {.max_samples = 1024});
    };
    const Fit own = fitted("y", "lognormal");
    const Fit other = fitted("log(y)", "gaussian");
    EXPECT_NEAR(own.log_evidence.value, other.log_evidence.value - sum_of_logs(), 1e-5);
    EXPECT_NEAR(std::log(own.table("rows").numbers("y_high")[3]),
                other.table("rows").numbers("y_high")[3], 1e-5);
  }
}

INSTANTIATE_TEST_SUITE_P(On, Lognormal, testing::ValuesIn(platforms()), platform_name);

TEST(LognormalCalls, RefuseZerosAndTheGPrior) {
  const Table table = Table().add_numbers("y", {2, 0, 3, 5});
  EXPECT_THAT(error_from([&] { return make_model(table, "lognormal(y ~ 1)"); }),
              testing::HasSubstr("row 2: 0 is not allowed: a lognormal response is above 0"));
  EXPECT_THAT(error_from([&] { return make_model(table, "lognormal(y ~ 1, prior=g)"); }),
              testing::HasSubstr("only gaussian models take prior=g"));
}

}  // namespace
}  // namespace cuelbo::test
