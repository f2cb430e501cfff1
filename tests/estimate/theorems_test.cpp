// What theory says of each bound and gradient.
#include <algorithm>
#include <numbers>

#include "support/platforms.hpp"
#include "support/problems.hpp"
#include "support/statistics.hpp"

namespace cuelbo::test {
namespace {

class Theorems : public OnPlatform {
 protected:
  Estimate value(const Bound& bound, const Approximation& q, std::int64_t samples = 16384) {
    return estimate(context(), toy(), q, {bound, Gradient::none, samples});
  }

  const Approximation prior_ = Approximation::mean_field(1);
};

TEST_P(Theorems, EveryBoundEqualsTheEvidenceAtThePosterior) {
  const Approximation posterior = Approximation::mean_field(Values{0.5}, Values{std::sqrt(0.5)});
  for (const std::int64_t k : {2, 7, 64}) {
    for (const Bound bound :
         {Bound::miwae(k), Bound::ciwae(k, 0.5), Bound::piwae(k), Bound::renyi(k, 0.5),
          Bound::jackknife(k), Bound::thermodynamic(k, 4), Bound::cubo()}) {
      EXPECT_NEAR(value(bound, posterior, 4 * k).value, kToyEvidence, single() ? 1e-6 : 1e-12)
          << name(bound.kind);
    }
  }
}

TEST_P(Theorems, BoundsLieInOrderAboutTheEvidence) {
  // On the same draws, the first four are in order in every group.
  double last = -std::numeric_limits<double>::infinity();
  for (const Bound bound : {Bound::renyi(8, 2), Bound::elbo(), Bound::thermodynamic(8, 4),
                            Bound::importance_weighted(8)}) {
    const Estimate e = value(bound, prior_);
    EXPECT_GT(e.value, last) << name(bound.kind);
    EXPECT_LT(e.value, kToyEvidence) << name(bound.kind);
    EXPECT_EQ(e.meaning, Meaning::lower_bound);
    last = e.value;
  }
  const Estimate jackknife = value(Bound::jackknife(8), prior_);
  EXPECT_NEAR(jackknife.value, kToyEvidence, 4 * jackknife.standard_error);
  EXPECT_EQ(jackknife.meaning, Meaning::estimate);

  // E w^2 is the integral of N(1; z, 1)^2 N(z; 0, 1).
  const Estimate cubo = value(Bound::cubo(), prior_);
  EXPECT_NEAR(cubo.value, 0.5 * (-1.0 / 3 - std::log(2 * std::numbers::pi * std::numbers::sqrt3)),
              4 * cubo.standard_error);
  EXPECT_GT(cubo.value, kToyEvidence);
  EXPECT_EQ(cubo.meaning, Meaning::upper_bound);
  EXPECT_TRUE(cubo.reliable);
}

TEST_P(Theorems, CuboOfANarrowQIsNotTrusted) {
  const Estimate e = value(Bound::cubo(), Approximation::mean_field(Values{0.5}, Values{0.2}));
  EXPECT_GT(e.pareto_k.value_or(0), 0.7);
  EXPECT_FALSE(e.reliable);
}

TEST_P(Theorems, TheCurveRisesWithKAndStaysBelowTheEvidence) {
  const Estimate e =
      estimate(context(), toy(), prior_,
               {.bound = Bound::importance_weighted(24), .samples = 24000, .curve = true});
  ASSERT_EQ(e.curve.size(), 6U);
  for (std::size_t i = 0; i < e.curve.size(); ++i) {
    const CurvePoint& point = e.curve[i];
    const Estimate alone = value(Bound::importance_weighted(point.k), prior_, 1000 * point.k);
    EXPECT_NEAR(point.value, alone.value,
                4 * std::hypot(point.standard_error, alone.standard_error));
    EXPECT_LT(point.value, kToyEvidence + 3 * point.standard_error);
    EXPECT_GT(point.value, i == 0 ? -2 : e.curve[i - 1].value);
  }
  EXPECT_EQ(e.curve.back().value, e.value);
}

TEST_P(Theorems, PiwaeGivesTheModelTheBoundOfAllItsDraws) {
  const Estimate e = value(Bound::piwae(4), prior_, 400);
  ASSERT_EQ(e.parts.size(), 1U);
  EXPECT_NEAR(e.parts[0].value, value(Bound::importance_weighted(400), prior_, 400).value, 1e-12);
  EXPECT_EQ(e.value, value(Bound::miwae(4), prior_, 400).value);
}

TEST_P(Theorems, PathOnlyGradientsVanishForEveryDrawAtThePosterior) {
  const GaussianTarget target{{1, -2}, {4, 1.2, 1.2, 1}};
  const Model model = make_gaussian_target(target);
  const Approximation posterior = Approximation::full_rank(target.mean, Values{2, 0, 0.6, 0.8});
  for (const Family family : {Family::full_rank, Family::symmetric, Family::flow}) {
    for (std::uint64_t seed = 0; seed < 10; ++seed) {
      const auto largest = [&](std::int64_t k, Gradient gradient) {
        const EstimateOptions options{Bound::importance_weighted(k), gradient, k, seed};
        return std::abs(std::ranges::max(
            estimate(context(), model, posterior.convert(family), options).gradient, {},
            [](double x) { return std::abs(x); }));
      };
      EXPECT_LT(largest(1, Gradient::stl), single() ? 1e-5 : 1e-13) << name(family);
      EXPECT_LT(largest(5, Gradient::dreg), single() ? 1e-5 : 1e-13) << name(family);
      EXPECT_GT(largest(1, Gradient::reparam), 0.1) << name(family);
    }
  }
}

TEST_P(Theorems, SignalToNoiseFallsWithKForIwaeAndRisesForDreg) {
  const Approximation q = Approximation::mean_field(Values{0.2}, Values{0.9});
  const Values ks{8, 32, 128};
  const int groups = 8;
  Values plain;
  Values doubly;
  for (const double size : ks) {
    const auto k = static_cast<std::int64_t>(size);
    const auto repeat = [&](Gradient gradient) {
      return Averages(300, [&](std::uint64_t seed) {
        return estimate(context(), toy(), q,
                        {Bound::importance_weighted(k), gradient, groups * k, seed})
            .gradient;
      });
    };
    // Both have the same mean, which DReG gives far more precisely.
    const Averages dreg = repeat(Gradient::dreg);
    plain.push_back(dreg.mean[0] / repeat(Gradient::reparam).error[0]);
    doubly.push_back(dreg.mean[0] / dreg.error[0]);
  }
  EXPECT_NEAR(log_log_slope(ks, plain), -0.5, 0.1);
  EXPECT_NEAR(log_log_slope(ks, doubly), 0.5, 0.1);
  RecordProperty("iwae_slope", testing::PrintToString(log_log_slope(ks, plain)));
  RecordProperty("dreg_slope", testing::PrintToString(log_log_slope(ks, doubly)));
}

TEST_P(Theorems, TheLinearisedGradientIsExactForAGaussianTarget) {
  const Model model = make_gaussian_target(random_gaussian_target(3));
  const Approximation q = random_approximation(Family::full_rank, 3, 1.2);
  const auto with = [&](std::uint64_t seed) {
    return estimate(context(), model, q, {Bound::elbo(), Gradient::linearised, 3, seed}).gradient;
  };
  const Values first = with(1);
  const Values second = with(2);
  for (std::size_t i = 0; i < first.size(); ++i)
    EXPECT_NEAR(first[i], second[i], single() ? 1e-4 : 1e-12);
}

TEST_P(Theorems, TheElbosTermsMatchTheirClosedForms) {
  // Five counts of a Poisson rate exp(z), under a Normal(0, 2) prior.
  const Model model =
      PlainRegression{Likelihood::poisson, 1, Values(5, 1), {1, 2, 3, 4, 5}}.model();
  const Approximation q = Approximation::mean_field(Values{1}, Values{0.5});
  const double likelihood = 15 - 5 * std::exp(1.125) - std::log(2.0 * 6 * 24 * 120);
  const double kl = std::log(4.0) + 1.25 / 8 - 0.5;
  const auto expect = [&](const EstimateOptions& options, double truth, Meaning meaning) {
    Estimate e = estimate(context(), model, q, options);
    EXPECT_NEAR(e.value, truth, 4 * e.standard_error);
    EXPECT_LT(e.standard_error, 0.3);
    EXPECT_EQ(e.meaning, meaning);
    return e;
  };
  for (const std::int64_t rows : {0, 2}) {
    const Estimate e = expect({.split = true, .batch_rows = rows, .batches = 128}, likelihood - kl,
                              Meaning::lower_bound);
    ASSERT_EQ(e.parts.size(), 2U);
    EXPECT_NEAR(e.parts[0].value, likelihood, 4 * e.parts[0].standard_error);
    EXPECT_NEAR(e.parts[1].value, kl, 4 * e.parts[1].standard_error);
  }
  expect({.exact_entropy = true}, likelihood - kl, Meaning::lower_bound);
  expect({Bound::beta_weighted(4)}, likelihood - 4 * kl, Meaning::lower_bound);
  expect({Bound::beta_weighted(0.2)}, likelihood - 0.2 * kl, Meaning::training_objective);
  expect({Bound::annealed(0.2)}, 0.2 * likelihood - kl, Meaning::training_objective);
}

TEST_P(Theorems, EveryFamilysDensityIntegratesToOne) {
  // The mean importance weight is the evidence only if log q is the density of the draws.
  const GaussianTarget target{{0, 0, 0}, {0.5, 0.5, 0.5}, -3};
  for (const Family family : kFamilies) {
    const Estimate e =
        estimate(context(), make_gaussian_target(target), random_approximation(family, 3, 1.7),
                 {Bound::cubo(1), Gradient::none, slow() ? 20000 : 400000});
    EXPECT_NEAR(e.value, -3, 4 * e.standard_error) << name(family);
    EXPECT_LT(e.standard_error, 0.02) << name(family);
  }
}

INSTANTIATE_TEST_SUITE_P(On, Theorems, testing::ValuesIn(platforms()), platform_name);

}  // namespace
}  // namespace cuelbo::test
