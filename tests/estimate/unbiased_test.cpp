// Each estimator's mean against finite differences of its own objective, in standard errors.
#include "support/platforms.hpp"
#include "support/problems.hpp"
#include "support/statistics.hpp"

namespace cuelbo::test {
namespace {

using enum Gradient;

class Unbiased : public OnPlatform {
 protected:
  /// Central differences on common draws, in f64 on the CPU. The step is wide because a mixture's
  /// estimate jumps when a draw changes component.
  static Averages differences(const Model& model, const Approximation& q, const Bound& bound) {
    constexpr double kStep = 0.03;
    Context exact({Device::cpu, Precision::f64, 1});
    return {24, [&](std::uint64_t seed) {
              Values slopes;
              for (std::size_t i = 0; i < q.parameters().size(); ++i) {
                const auto at = [&](double by) {
                  Values moved = q.parameters();
                  moved[i] += by;
                  return estimate(exact, model, q.with_parameters(moved),
                                  {bound, none, 2048, ~seed})
                      .value;
                };
                slopes.push_back((at(kStep) - at(-kStep)) / (2 * kStep));
              }
              return slopes;
            }};
  }

  void expect_unbiased(const Model& model, const Approximation& q, const Averages& truth,
                       EstimateOptions options) {
    options.samples = slow() ? 128 : 2048;
    const Averages ours(24, [&](std::uint64_t seed) {
      options.seed = seed;
      return estimate(context(), model, q, options).gradient;
    });
    for (std::size_t i = 0; i < truth.mean.size(); ++i) {
      // Five errors, since the suite makes thousands of these comparisons.
      EXPECT_NEAR(ours.mean[i], truth.mean[i], 5 * std::hypot(ours.error[i], truth.error[i]))
          << name(q.family()) << ", " << name(options.bound.kind) << ", "
          << name(options.gradient.value()) << ", " << name(options.sampling) << ", parameter "
          << i;
    }
  }

  void expect_unbiased(Family family, const Bound& bound, const std::vector<Gradient>& gradients) {
    const Approximation q = random_approximation(family, model_.dim(), 0.7);
    const Averages truth = differences(model_, q, bound);
    for (const Gradient gradient : gradients) expect_unbiased(model_, q, truth, {bound, gradient});
  }

  const Model model_ = random_regression({Likelihood::student}, 3, 2).model();
};

TEST_P(Unbiased, ForTheElboOfEveryFamily) {
  for (const Family family : kFamilies) {
    std::vector gradients{reparam, stl, score, rloo};
    if (family < Family::student) gradients.insert(gradients.end(), {linearised, local});
    expect_unbiased(family, Bound::elbo(), gradients);
  }
}

TEST_P(Unbiased, ForTheImportanceWeightedBoundOfEveryFamily) {
  for (const Family family : kFamilies) {
    expect_unbiased(family, Bound::importance_weighted(4), {reparam, dreg, score, vimco});
  }
}

TEST_P(Unbiased, ForEveryOtherBound) {
  for (const Family family : {Family::full_rank, Family::mixture}) {
    for (const Bound bound : {Bound::ciwae(4, 0.3), Bound::renyi(4, 0.5), Bound::piwae(4)}) {
      expect_unbiased(family, bound, {reparam, dreg, vimco});
    }
    for (const Bound bound : {Bound::jackknife(4), Bound::thermodynamic(4, 3)}) {
      expect_unbiased(family, bound, {reparam, score});
    }
    for (const Bound bound : {Bound::beta_weighted(3), Bound::annealed(0.3)}) {
      expect_unbiased(family, bound, {reparam, stl, rloo});
    }
  }
  expect_unbiased(Family::full_rank, Bound::annealed(0.3), {linearised, local});
}

TEST_P(Unbiased, ForCuboOfAQThatCoversThePosterior) {
  const Model model = make_gaussian_target(random_gaussian_target(2));
  const Approximation q = random_approximation(Family::full_rank, 2, 1.8);
  const Averages truth = differences(model, q, Bound::cubo());
  for (const Gradient gradient : {reparam, dreg})
    expect_unbiased(model, q, truth, {Bound::cubo(), gradient});
}

TEST_P(Unbiased, UnderEverySampling) {
  const Approximation q = random_approximation(Family::full_rank, model_.dim(), 0.7);
  const std::pair<Bound, std::vector<Gradient>> cases[] = {
      {Bound::elbo(), {stl, rloo, local}}, {Bound::importance_weighted(4), {dreg, vimco}}};
  for (const auto& [bound, gradients] : cases) {
    const Averages truth = differences(model_, q, bound);
    for (const Sampling sampling : {Sampling::antithetic, Sampling::rqmc}) {
      for (const Gradient gradient : gradients) {
        expect_unbiased(model_, q, truth, {bound, gradient, 0, 0, sampling, 2});
      }
    }
  }
}

TEST_P(Unbiased, WithMinibatchesOrLocalNoiseForEveryLikelihood) {
  for (const Variant& variant : kVariants) {
    SCOPED_TRACE(&variant - kVariants.data());
    const Model model = random_regression(variant, 5, 2).model();
    const Approximation q = random_approximation(Family::full_rank, model.dim());
    const Averages truth = differences(model, q, Bound::elbo());
    expect_unbiased(model, q, truth, {.batch_rows = 2, .batches = 2});
    expect_unbiased(model, q, truth, {.gradient = local});
  }
}

INSTANTIATE_TEST_SUITE_P(On, Unbiased, testing::ValuesIn(platforms()), platform_name);

}  // namespace
}  // namespace cuelbo::test
