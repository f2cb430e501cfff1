// Cases that are small enough to work out on paper.
#include <gmock/gmock.h>

#include <numbers>

#include "estimate/pass.hpp"
#include "support/platforms.hpp"

namespace cuelbo::test {
namespace {

class WorkedCases : public OnPlatform {
 protected:
  static double rounding() { return single() ? 2e-5 : 1e-6; }

  /// At standard normal q, whatever is drawn, the draws take these log weights in turn.
  Estimate with_log_weights(const std::vector<double>& log_weights, Bound bound,
                            Gradient gradient) {
    Callback callback{[&](const Draws& draws) {
                        for (std::size_t s = 0; s < draws.count; ++s) {
                          const double z = draws.z[s];
                          draws.log_density[s] = log_weights[s % log_weights.size()] - z * z / 2 -
                                                 std::log(2 * std::numbers::pi) / 2;
                          if (draws.gradient != nullptr)
                            draws.gradient[s] = s % 4 < 2 ? 1e6 : 2.0 + static_cast<double>(s % 4);
                        }
                      },
                      {"z"}};
    return estimate(context(), make_callback_model(callback), Approximation::mean_field(1),
                    {bound, gradient, std::ssize(log_weights)});
  }
};

TEST_P(WorkedCases, BoundsAreNormalised) {
  const auto value = [&](Bound bound) {
    return with_log_weights({0, std::log(3)}, bound, Gradient::none).value;
  };
  EXPECT_NEAR(value(Bound::elbo()), 0.549306, rounding());
  EXPECT_NEAR(value(Bound::importance_weighted(2)), 0.693147, rounding());
  EXPECT_NEAR(value(Bound::renyi(2, 0.5)), 0.623811, rounding());
}

TEST_P(WorkedCases, ZeroWeightsAddNothingToTheGradient) {
  const Estimate e = with_log_weights({-HUGE_VAL, -HUGE_VAL, 0, std::log(3)},
                                      Bound::importance_weighted(4), Gradient::reparam);
  EXPECT_NEAR(e.value, 0, rounding());
  EXPECT_NEAR(e.gradient.at(0), 0.25 * 4 + 0.75 * 5, rounding());
}

TEST_P(WorkedCases, AMinibatchScalesOnlyTheLikelihood) {
  using namespace traced;
  Builder b("toy");
  const Value z = b.real("z");
  b.prior(z, normal(0, 1));
  b.observe(data("x", std::vector{1.0, 2.0, 3.0, 4.0, 5.0}), normal(z, 1));
  const Model model = b.build();
  const Approximation q = Approximation::mean_field(std::vector{1.0}, std::vector{0.5});
  // The log weight is quadratic, so these two draws give its mean exactly.
  const std::vector<double> noise{-1, 1};
  const auto elbo = [&](const std::vector<detail::Index>& rows) {
    detail::Request request{{.gradient = Gradient::none, .samples = 2, .split = true}};
    request.options.batch_rows = std::ssize(rows);
    request.options.batches = 1;
    request.noise = noise;
    request.rows = rows;
    const Estimate e = detail::Pass(context().session(), model, q.distribution(), request).result();
    EXPECT_NEAR(e.parts.at(1).value, 0.818147, rounding());
    return e.value;
  };
  EXPECT_NEAR(elbo({}), -21.037840, rounding());
  double mean = 0;
  for (detail::Index i = 0; i < 5; ++i)
    for (detail::Index j = 0; j < i; ++j) mean += elbo({j, i}) / 10;
  EXPECT_NEAR(mean, -21.037840, rounding());
  EXPECT_NEAR(0.4 * elbo({0, 1}) + 0.4 * elbo({2, 3}) + 0.2 * elbo({4}), -21.037840, rounding());
}

INSTANTIATE_TEST_SUITE_P(On, WorkedCases, testing::ValuesIn(platforms()), platform_name);

}  // namespace
}  // namespace cuelbo::test
