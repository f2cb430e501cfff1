#include "core/dispatcher.hpp"
#include "evidence/hard_models.hpp"
#include "infer/evidence/particles.hpp"
#include "support/platforms.hpp"

namespace cuelbo::test {
namespace {

constexpr Evidence::Method kAnnealing = Evidence::Method::annealing;

class Annealing : public OnPlatform {};
INSTANTIATE_TEST_SUITE_P(On, Annealing, testing::ValuesIn(platforms()), platform_name);

/// The same seed gives the same draws everywhere, so a few steps must leave the same particles.
TEST_P(Annealing, ParticlesMoveAsOnOneThreadInDouble) {
  using detail::Vector;
  const auto walk = [](detail::Session& session, bool gradient) {
    detail::Frame frame{.origin = Vector::Constant(3, 0.2), .sds = Vector::Constant(3, 1.2)};
    if (gradient) frame.factor = detail::Matrix{{1.2, 0, 0}, {0.3, 1, 0}, {-0.2, 0.1, 1.1}};
    const Model model = double_wells(3, gradient).model;
    detail::Cloud cloud(session, model, frame, 64, 7);
    cloud.begin(0);
    cloud.resample(detail::normalise_logs(0.2 * cloud.log_ratios()));
    const double accepted =
        cloud.move({.beta = 0.2, .step = 0.3, .leaps = 3, .scales = cloud.scales(0.2)});
    EXPECT_THAT(accepted, testing::AllOf(testing::Gt(0.3), testing::Lt(1)));
    return cloud.points();
  };
  for (const bool gradient : {true, false}) {
    detail::Session plain(detail::make_host_backend());
    const detail::Matrix expected = walk(plain, gradient);
    const detail::Matrix moved = walk(context().dispatcher().session(), gradient);
    EXPECT_LT((moved - expected).cwiseAbs().maxCoeff(), single() ? 1e-4 : 1e-11);
  }
}

TEST_P(Annealing, ASmallRunReachesTheTruthAndRepeatsItsBits) {
  const Model model =
      make_gaussian_target({.mean = {1, -2}, .covariance = {1, 0.6, 0.6, 2}, .log_evidence = -3});
  const FitOptions options{.start = Approximation::full_rank(2),
                           .max_iterations = 0,
                           .k = 1,
                           .max_samples = 1024,
                           .method = kAnnealing,
                           .max_evaluations = 80'000};
  const Evidence e = fit(context(), model, options).log_evidence;
  EXPECT_TRUE(e.reliable);
  EXPECT_NEAR(e.value, -3, 4 * e.standard_error);
  EXPECT_LT(e.standard_error, 0.05);
  if (slow()) return;
  EXPECT_EQ(fit(context(), model, options).log_evidence.value, e.value);
}

TEST(Ladder, ThousandsOfModesAreLeftToAnnealing) {
  const Known wells = double_wells(12, true);
  Context context({.device = Device::cpu});
  const Fit result = fit(context, wells.model, {.max_evaluations = 4'000'000});
  expect_reliable(result, wells.log_evidence, kAnnealing);
  EXPECT_EQ(result.table("temperatures").numbers("beta").back(), 1);
  const Figure& bound = result.bounds.at(0);
  EXPECT_GT(bound.value, result.elbo.value + 1);
  EXPECT_LT(bound.value, wells.log_evidence + 4 * bound.standard_error);
}

TEST(Ladder, AnnealingNeedsNoGradient) {
  const Known wells = double_wells(3, false);
  Context context({.device = Device::cpu});
  expect_reliable(fit(context, wells.model, {.method = kAnnealing, .max_evaluations = 3'000'000}),
                  wells.log_evidence, kAnnealing);
}

TEST(Ladder, AnnealingOfAFunnelIsRightOrSaysThatItIsNot) {
  const Known funnel = normal_funnel(30, true);
  Context context({.device = Device::cpu});
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    const Evidence e = fit(context, funnel.model,
                           {.seed = seed, .method = kAnnealing, .max_evaluations = 1'500'000})
                           .log_evidence;
    EXPECT_TRUE(!e.reliable || std::abs(e.value - funnel.log_evidence) < 4 * e.standard_error)
        << e.value - funnel.log_evidence;
  }
}

TEST(Ladder, ABudgetIsKeptAndItsVerdictIsHonest) {
  std::int64_t evaluations = 0;
  const Known wells = double_wells(12, true);
  Context context({.device = Device::cpu});
  const Model counted = make_callback_model({.evaluate =
                                                 [&](const Draws& draws) {
                                                   evaluations +=
                                                       static_cast<std::int64_t>(draws.count);
                                                   evaluate_wells(draws);
                                                 },
                                             .names = wells.model.reported()});
  for (const std::int64_t most : {20'000, 100'000}) {
    evaluations = 0;
    const Fit result = fit(context, counted, {.max_evaluations = most});
    EXPECT_LE(evaluations, most);
    EXPECT_FALSE(result.log_evidence.reliable);
    EXPECT_THAT(codes_of(result), testing::Contains("out_of_budget"));
  }
}

}  // namespace
}  // namespace cuelbo::test
