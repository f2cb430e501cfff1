// With few draws, long data must still occupy many blocks, and give the same answers.
#include <gmock/gmock.h>

#include "estimate/points.hpp"
#include "runtime/cuda_activity.hpp"
#include "support/platforms.hpp"
#include "support/problems.hpp"
#include "support/user_models.hpp"

namespace cuelbo::test {
namespace {

class Splits : public OnPlatform {
 protected:
  /// Of the widest grid since the last call.
  detail::Index blocks() {
    return detail::take_activity(context().session().backend()).widest_blocks;
  }

  /// `points` holds one after another.
  static detail::PointValues at(Context& where, const Model& model, const Values& points) {
    return detail::evaluate_points(where.session(), model, Values(model.dim()), points, true);
  }

  /// As in the conformance tests, for a sum whose terms' sizes add up to about `size`.
  static double tolerance(double size) { return (single() ? 2e-6 : 2e-13) * (1 + std::abs(size)); }

  static void expect_near(const Values& ours, const Values& truth, double size) {
    EXPECT_THAT(ours, testing::Pointwise(testing::DoubleNear(tolerance(size)), truth));
  }
};

TEST_P(Splits, ATracedModelsRowsGoToSeveralBlocks) {
  // Ten splits are more than a block's warps, and the last run of rows is short.
  const PlainRegression r = random_regression({Likelihood::logistic}, 5203, 2);
  const Model model = traced_logistic(r);
  const Approximation q = random_approximation(Family::mean_field, 2);
  for (const std::int64_t draws : {3, 33}) {
    const EstimateOptions options{.samples = draws};
    const Estimate truth = plain_estimate(r, q, options);
    const Estimate ours = estimate(context(), model, q, options);
    EXPECT_EQ(blocks(), draws > 32 ? 20 : 10);
    expect_near({ours.value}, {truth.value}, truth.value);
    expect_near(ours.gradient, truth.gradient, truth.value);
    if (draws > 32) continue;
    EXPECT_EQ(estimate(context(), model, q, options).gradient, ours.gradient);
    const Estimate alone =
        estimate(context(), model, q, {.gradient = Gradient::none, .samples = 3});
    expect_near({alone.value}, {truth.value}, truth.value);
  }

  Context cpu({Device::cpu});
  const EstimateOptions sampled{.samples = 4, .batch_rows = 1100, .batches = 2};
  const Estimate truth = estimate(cpu, r.model(), q, sampled);
  const Estimate ours = estimate(context(), model, q, sampled);
  expect_near({ours.value}, {truth.value}, truth.value);
  expect_near(ours.gradient, truth.gradient, truth.value);
}

// Each block takes its own share of the adjoints back through the nodes that are kept.
TEST_P(Splits, ASplitTracedModelKeepsNodesAsTheCpuDoes) {
  using namespace traced;
  const Values y = Approximation::mean_field(1).draw(1600);
  Values groups(y.size());
  for (std::size_t i = 0; i < y.size(); ++i) groups[i] = static_cast<double>(i % 3);
  Builder b;
  const Value tau = b.positive("tau");
  const Value u = b.real("u", 3);
  b.prior(tau, half_normal(1));
  b.prior(u, normal(0, 1));
  const Value effects = tau * (u - log_sum_exp(u));
  b.observe(data("y", y), normal(effects[data("g", groups)], b.tuned_positive("noise", {1.5})));
  const Model model = b.build();
  const Approximation q = random_approximation(Family::mean_field, 4);
  const EstimateOptions options{.samples = 5, .split = true};
  Context cpu({Device::cpu});
  const Estimate truth = estimate(cpu, model, q, options);
  const Estimate ours = estimate(context(), model, q, options);
  EXPECT_GE(blocks(), 3);
  expect_near({ours.value, ours.parts.at(0).value}, {truth.value, truth.parts.at(0).value},
              truth.value);
  expect_near(ours.gradient, truth.gradient, truth.value);
  expect_near(ours.tuned_gradient, truth.tuned_gradient, truth.value);
}

INSTANTIATE_TEST_SUITE_P(On, Splits,
                         testing::Values(Platform{Device::cuda, Precision::f64},
                                         Platform{Device::cuda, Precision::f32}),
                         platform_name);

}  // namespace
}  // namespace cuelbo::test
