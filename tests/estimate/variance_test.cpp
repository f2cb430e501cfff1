#include <gmock/gmock.h>

#include "support/errors.hpp"
#include "support/platforms.hpp"
#include "support/problems.hpp"

namespace cuelbo::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using Variance = OnPlatform;

TEST_P(Variance, MatchesItsClosedForm) {
  // For a standard normal target and q = N(m, 1), one draw's plain gradient is (-m - e, 1 - m e -
  // e^2), and with the landing stuck it is (-m, -m e).
  const double m = 0.5;
  const VarianceReport report = variance(
      context(), make_gaussian_target({{0}, {1}}), Approximation::mean_field(Values{m}, Values{1}),
      {{Gradient::reparam, Gradient::stl}, {1}, {Sampling::iid}, 64, 400});
  ASSERT_EQ(report.rows.size(), 2U);
  for (const EstimatorVariance& row : report.rows) {
    const double truth = (m * m + (row.gradient == Gradient::reparam ? 3 : 0)) / 64;
    // The interval is about four errors wide.
    EXPECT_NEAR(row.variance, truth, row.variance_high - row.variance_low);
    EXPECT_LT(row.variance_high, 1.4 * row.variance_low);
    EXPECT_NEAR(row.snr * std::sqrt(row.variance), m, 0.001);
    EXPECT_LT(row.bias, 4 * row.bias_noise);
    EXPECT_EQ(row.cost, row.variance * row.seconds);
  }
  EXPECT_NE(report.rows[0].best, report.rows[1].best);
  EXPECT_EQ(report.rows[0].best, report.rows[0].cost < report.rows[1].cost);
}

INSTANTIATE_TEST_SUITE_P(On, Variance, testing::ValuesIn(platforms()), platform_name);

TEST(VarianceOnPima, FallsAsTheLiteratureSays) {
  Context context({Device::cpu});
  const Model model = model_of("pima.csv", kPimaSmall);
  const Approximation q = fit(context, model).q;
  const auto gain = [&](Gradient gradient, std::int64_t k, Sampling sampling) {
    const auto variance = [&](Gradient g, Sampling s) {
      return cuelbo::variance(context, model, q, {{g}, {k}, {s}}).rows.at(0).variance;
    };
    return variance(Gradient::reparam, Sampling::iid) / variance(gradient, sampling);
  };
  EXPECT_GT(gain(Gradient::stl, 1, Sampling::iid), 100);
  EXPECT_GT(gain(Gradient::dreg, 100, Sampling::iid), 10'000);
  EXPECT_GT(gain(Gradient::reparam, 1, Sampling::rqmc), 100);
  EXPECT_THAT(cuelbo::variance(context, model, q, {{Gradient::reparam}, {1}}).notes,
              Contains("At k = 1, antithetic draws do not help: reparam."));
}

TEST(VarianceReport, EqualElbosCanHaveUnequalGradientVariance) {
  Context context({Device::cpu});
  const Model model = make_gaussian_target({{0}, {9}});
  const Approximation q = Approximation::mean_field(Values{0}, Values{3});
  const Approximation twin = q.convert(Family::softplus);
  EXPECT_NEAR(estimate(context, model, twin).value, estimate(context, model, q).value, 1e-12);
  const auto row = [&](const Approximation& of) {
    return cuelbo::variance(context, model, of, {{Gradient::reparam}, {1}, {Sampling::iid}})
        .rows.at(0);
  };
  // The mean's gradient has variance 1 / 9 under both, and the scale's has 2 times the square of
  // d log sd / d parameter.
  for (const auto& [of, slope] : {std::pair(q, 1.0), std::pair(twin, -std::expm1(-3) / 3)}) {
    const EstimatorVariance r = row(of);
    EXPECT_NEAR(r.variance, (1.0 / 9 + 2 * slope * slope) / 1024, r.variance_high - r.variance_low);
  }
  EXPECT_GT(row(q).variance_low, row(twin).variance_high);
}

TEST(VarianceReport, SaysWhatItLeftOut) {
  Context context({Device::cpu});
  const Approximation q = Approximation::mean_field(1);
  EXPECT_THAT(cuelbo::variance(context, toy(), q, {{Gradient::stl}, {1, 8}}).notes,
              Contains(HasSubstr("Left out at k = 8: the stl gradient would be biased")));
  EXPECT_THAT(
      error_from([&] { return cuelbo::variance(context, toy(), q, {{Gradient::stl}, {8}}); }),
      HasSubstr("use dreg"));
}

}  // namespace
}  // namespace cuelbo::test
