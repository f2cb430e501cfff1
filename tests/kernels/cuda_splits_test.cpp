// With few draws, long data must still occupy many blocks, and give the same answers.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "estimate/points.hpp"
#include "models/groups/grouped_evaluator.hpp"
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
  EXPECT_EQ(blocks(), 6) << "the splits are added for the density and for five inputs";
  expect_near({ours.value, ours.parts.at(0).value}, {truth.value, truth.parts.at(0).value},
              truth.value);
  expect_near(ours.gradient, truth.gradient, truth.value);
  expect_near(ours.tuned_gradient, truth.tuned_gradient, truth.value);
}

/// Groups of these sizes, one after another.
Table grouped_table(const Variant& variant, const std::vector<std::size_t>& sizes) {
  Values groups;
  for (std::size_t group = 0; group < sizes.size(); ++group)
    groups.insert(groups.end(), sizes[group], static_cast<double>(group));
  const PlainRegression r = random_regression(variant, groups.size(), 1);
  Table table = Table().add_numbers("y", r.y).add_numbers("x", r.x).add_numbers("g", groups);
  if (variant.trials) table.add_numbers("n", r.trials);
  return table;
}

TEST_P(Splits, LongGroupsAreIntegratedAsOnTheCpuUnderEveryLikelihood) {
  Context cpu({Device::cpu, GetParam().precision});
  for (const Variant& variant : kVariants) {
    SCOPED_TRACE(&variant - kVariants.data());
    // For a block, a thread, a warp and a thread again. No crew divides its rows evenly.
    const Model model =
        make_model(grouped_table(variant, {1030, 3, 131, 2}),
                   fmt::format("{}(y ~ 0 + x + (1 | g), prior_scale=2, nodes=5{})",
                               name(variant.likelihood), variant.trials ? ", trials=n" : ""));
    const Values points =
        Approximation::mean_field(Values(model.dim()), Values(model.dim(), 0.3)).draw(2);
    const detail::PointValues truth = at(cpu, model, points);
    const detail::PointValues ours = at(context(), model, points);
    EXPECT_EQ(blocks(), 32);
    expect_near(ours.log_densities, truth.log_densities, truth.log_densities[0]);
    expect_near(ours.gradients, truth.gradients, truth.log_densities[0]);
  }
}

TEST_P(Splits, LongNormalGroupsHaveTheirClosedForm) {
  const std::vector<std::size_t> sizes{1100, 140, 1500};
  const Table table = grouped_table({Likelihood::gaussian}, sizes);
  const Model model = make_model(table, "gaussian(y ~ (1 | g), prior_scale=1)");
  // The intercept is 0 and sigma is 1.
  const Values points{0, -0.5, 0, 0, 1, 0};
  const detail::PointValues ours = at(context(), model, points);
  EXPECT_EQ(blocks(), 64);
  EXPECT_EQ(at(context(), model, points).gradients, ours.gradients);
  const double log_root = 0.5 * std::log(2 * std::acos(-1));
  for (std::size_t i = 0; i < 2; ++i) {
    const double tau = std::exp(points[3 * i + 1]);
    double truth = std::log(4 * tau) - 3 * log_root - (tau * tau + 1) / 2;
    auto y = table.numbers("y").begin();
    for (const std::size_t size : sizes) {
      double sum = 0;
      for (std::size_t row = 0; row < size; ++row, ++y) {
        sum += *y;
        truth -= log_root + *y * *y / 2;
      }
      const auto n = static_cast<double>(size);
      truth += (sum * sum / (n + 1 / (tau * tau)) - std::log1p(n * tau * tau)) / 2;
    }
    EXPECT_NEAR(ours.log_densities[i], truth, tolerance(truth));
  }
}

TEST_P(Splits, LongGroupsHaveTheCpusBoundsAndMoments) {
  const PlainRegression r = random_regression({Likelihood::poisson}, 1170, 1);
  detail::Grouped data;
  detail::RegressionSpec spec = detail::specify_regression({r.likelihood, r.x, r.y});
  data.rows = detail::make_kernel_form(spec);
  data.group_rows = {0, 135, 140, 1170};
  data.levels = {"warp", "thread", "block"};
  data.tau_prior = detail::make_prior("half_cauchy", {1});
  const Values points{0.25, 0.125, -0.5, 0, -0.25, 0.5};
  const detail::RowMatrix guides = detail::RowMatrix::Constant(3, 5, 0.1);
  Context cpu({Device::cpu, GetParam().precision});
  using kernels::Effects;
  for (const Effects effects : {Effects::integrated, Effects::centred, Effects::noncentred}) {
    const auto on = [&](Context& where) {
      detail::Session& session = where.session();
      detail::GroupedEvaluator evaluator(data, {effects, 5, guides}, session.backend(), true);
      const Values centre(3);
      detail::PointValues values =
          detail::evaluate_points(session, evaluator, {.centre = centre, .gradient = true}, points);
      return std::pair{std::move(values), detail::flatten(evaluator.moments())};
    };
    const auto [truth, true_moments] = on(cpu);
    const auto [ours, moments] = on(context());
    expect_near(ours.log_densities, truth.log_densities, truth.log_densities[0]);
    expect_near(ours.gradients, truth.gradients, truth.log_densities[0]);
    expect_near(moments, true_moments, truth.log_densities[0]);
  }
}

INSTANTIATE_TEST_SUITE_P(On, Splits,
                         testing::Values(Platform{Device::cuda, Precision::f64},
                                         Platform{Device::cuda, Precision::f32}),
                         platform_name);

}  // namespace
}  // namespace cuelbo::test
