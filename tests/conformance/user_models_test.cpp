#include "support/user_models.hpp"

#include "conformance/conformance.hpp"

namespace cuelbo::test {
namespace {

TEST_P(Conformance, TracedAndCallbackModelsMatchPlainLoops) {
  for (const auto& [rows, features] :
       {std::pair<std::size_t, std::size_t>{1, 1}, {37, 3}, {131, 35}}) {
    const PlainRegression r = random_regression({Likelihood::logistic}, rows, features);
    const Approximation q = random_approximation(Family::full_rank, features);
    expect_plain(traced_logistic(r), r, q, {.samples = 45});
    expect_plain(make_callback_model(callback_of(r, features)), r, q,
                 {Bound::importance_weighted(5), Gradient::dreg, 45});
  }
}

TEST_P(Conformance, TracedLogisticIsTheBuiltInOneUnderEveryOption) {
  const PlainRegression r = random_regression({Likelihood::logistic}, 70, 3);
  const Model built_in = r.model();
  const Model traced = traced_logistic(r);
  const Approximation q = random_approximation(Family::mixture, 3);
  for (EstimateOptions options :
       std::vector<EstimateOptions>{{.split = true},
                                    {.batch_rows = 23, .batches = 2},
                                    {Bound::annealed(0.3), Gradient::stl},
                                    {Bound::annealed(0)},
                                    {Bound::beta_weighted(4), Gradient::rloo},
                                    {Bound::renyi(4, 0.5), Gradient::dreg}}) {
    options.samples = 32;
    const Estimate truth = run(built_in, q, options);
    const Estimate ours = run(traced, q, options);
    EXPECT_NEAR(ours.value, truth.value, tolerance(truth.value));
    ASSERT_EQ(ours.parts.size(), truth.parts.size());
    for (std::size_t i = 0; i < truth.parts.size(); ++i)
      EXPECT_NEAR(ours.parts[i].value, truth.parts[i].value, tolerance(truth.value));
    for (std::size_t i = 0; i < truth.gradient.size(); ++i)
      EXPECT_NEAR(ours.gradient[i], truth.gradient[i], 10 * tolerance(truth.value));
  }
}

// On fixed draws, every estimator's gradient in a model's own parameters is its value's derivative.
TEST_P(Conformance, TunedGradientsAreDerivatives) {
  using namespace traced;
  Builder b;
  const Value z = b.real("z", 2);
  b.prior(z, normal(b.tuned("centre", {0.3, -0.2}), 1));
  b.observe(data("y", Values{1, 2, 0.5}), normal(sum(z), b.tuned_positive("noise", {1.5})));
  const Model model = b.build();
  const Approximation q = random_approximation(Family::full_rank, 2);
  for (EstimateOptions options :
       std::vector<EstimateOptions>{{},
                                    {Bound::elbo(), Gradient::rloo},
                                    {Bound::importance_weighted(8), Gradient::dreg},
                                    {Bound::importance_weighted(8), Gradient::vimco},
                                    {Bound::piwae(4), Gradient::dreg},
                                    {Bound::jackknife(4)},
                                    {Bound::thermodynamic(4, 3)},
                                    {Bound::beta_weighted(2)},
                                    {.batch_rows = 2, .batches = 2}}) {
    options.samples = 32;
    const Estimate e = run(model, q, options);
    ASSERT_EQ(e.tuned_gradient.size(), 3);
    for (std::size_t i = slow() ? 2 : 0; i < 3; ++i) {
      const double step = single() ? 0x1p-6 : 0x1p-17;
      const auto value_at = [&](double shift) {
        Values tuned = model.tuned();
        tuned[i] += shift;
        const Estimate moved = run(model.with_tuned(tuned), q, options);
        return moved.parts.empty() ? moved.value : moved.parts[0].value;
      };
      EXPECT_NEAR(e.tuned_gradient[i], (value_at(step) - value_at(-step)) / (2 * step),
                  single() ? 2e-3 : 1e-8)
          << name(options.bound.kind);
    }
  }
}

}  // namespace
}  // namespace cuelbo::test
