// Fits in other families, of other bounds and by Adam.
#include <gmock/gmock.h>

#include "support/errors.hpp"
#include "support/platforms.hpp"
#include "support/problems.hpp"
#include "support/temp_dir.hpp"

namespace cuelbo::test {
namespace {

class RicherFamilies : public OnPlatform {
 protected:
  /// The share of the best normal's gap that the family closes. The log evidence is 0.
  double share_closed(const Model& model, Family family) {
    const auto elbo = [&](Family of) {
      FitOptions options{.family = of, .max_samples = 16384};
      if (slow() && of == Family::flow) options.max_iterations = 150;
      return fit(context(), model, options).elbo;
    };
    const Estimate normal = elbo(Family::full_rank);
    const Estimate richer = elbo(family);
    EXPECT_LT(normal.value, -0.1);
    // A perfect fit has no noise, but each log weight is still rounded.
    EXPECT_LT(richer.value, 4 * richer.standard_error + (single() ? 2e-6 : 2e-13));
    RecordProperty("gaps", testing::PrintToString(Values{normal.value, richer.value}));
    return 1 - richer.value / normal.value;
  }
};

TEST_P(RicherFamilies, AMixtureFindsBothModes) {
  EXPECT_GT(share_closed(make_two_mode_target(2, 8), Family::mixture), 0.9);
}

TEST_P(RicherFamilies, AFlowFollowsABanana) {
  EXPECT_GT(share_closed(make_banana_target(2, 1), Family::flow), 0.9);
}

INSTANTIATE_TEST_SUITE_P(On, RicherFamilies, testing::ValuesIn(platforms()), platform_name);

class OnPima : public testing::Test {
 protected:
  Context context_{{Device::cpu}};
  const Model model_ = model_of("pima.csv", kPimaSmall);
  const Fit best_ = fit(context_, model_);
};

TEST_F(OnPima, EveryFamilyFitsAndSurvivesSaving) {
  const double independent = fit(context_, model_, {Family::mean_field}).elbo.value;
  const TempDir folder;
  for (const Family family : kFamilies) {
    SCOPED_TRACE(name(family));
    const Fit result = fit(context_, model_, {family});
    EXPECT_TRUE(result.converged());
    EXPECT_NEAR(result.log_evidence.value, kPimaSmallEvidence, 0.01);
    EXPECT_LT(result.elbo.value, kPimaSmallEvidence + 4 * result.elbo.standard_error);
    // A t with 10 degrees of freedom is 0.07 nat from a normal in five dimensions.
    const double least = family == Family::student    ? best_.elbo.value - 0.1
                         : family == Family::low_rank ? independent + 0.02
                         : family == Family::mean_field || family == Family::softplus
                             ? independent - 0.01
                             : best_.elbo.value - 0.01;
    EXPECT_GT(result.elbo.value, least);
    save_fit(result, folder.path() / "fit");
    const Fit loaded = load_fit(folder.path() / "fit");
    EXPECT_EQ(to_json(loaded), to_json(result));
    EXPECT_EQ(loaded.q.family(), family);
  }
}

TEST_F(OnPima, AdamReachesTheOptimumWithAndWithoutMinibatches) {
  const Approximation far = Approximation::full_rank(model_.dim());
  for (const std::int64_t rows : {0, 100}) {
    const Fit result =
        fit(context_, model_, {.start = far, .optimiser = Optimiser::adam, .batch_rows = rows});
    EXPECT_TRUE(result.converged());
    EXPECT_NEAR(result.elbo.value, best_.elbo.value, rows == 0 ? 0.005 : 0.05);
  }
}

TEST_F(OnPima, EachBoundsOwnFitBeatsTheElbosAtThatBound) {
  const Approximation narrow = fit(context_, model_, {Family::mean_field}).q;
  for (const Bound bound :
       {Bound::importance_weighted(8), Bound::ciwae(8, 0.2), Bound::renyi(8, 0.3), Bound::piwae(8),
        Bound::thermodynamic(8, 8), Bound::cubo(), Bound::beta_weighted(4), Bound::annealed(0.2)}) {
    const Fit result = fit(context_, model_, {.family = Family::mean_field, .bound = bound});
    const auto at = [&](const Approximation& q) {
      return estimate(context_, model_, q, {bound, Gradient::none, 1 << 17}).value;
    };
    const double uphill = bound.kind == Bound::Kind::cubo ? -1 : 1;
    EXPECT_GT(uphill * (at(result.q) - at(narrow)), 0) << name(bound.kind);
    EXPECT_NEAR(result.objective.value, at(result.q), 5 * result.objective.standard_error)
        << name(bound.kind);
  }
}

TEST(Gap, IsSplitBetweenTheOptimiserAndTheFamily) {
  Context context({Device::cpu});
  // The best independent normals miss a correlation of 0.8 by -log(1 - 0.64) / 2, and a mean that
  // is one conditional sd off costs 1 / 2 more.
  const Model model = make_gaussian_target({{0, 0}, {1, 0.8, 0.8, 1}});
  const Fit cut_short = fit(context, model,
                            {.family = Family::mean_field,
                             .start = Approximation::mean_field(Values{0.6, 0}, Values{0.6, 0.6}),
                             .max_iterations = 0});
  const Gap gap = explain_gap(context, model, cut_short);
  EXPECT_NEAR(gap.optimiser.value, 0.5, 4 * gap.optimiser.standard_error);
  EXPECT_NEAR(gap.family.value, -0.5 * std::log(0.36), 4 * gap.family.standard_error);
  EXPECT_NEAR(gap.total.value, gap.optimiser.value + gap.family.value, 1e-12);
  EXPECT_EQ(gap.advice, Family::full_rank);
}

TEST(Gap, NamesTheFamilyThatClosesIt) {
  Context context({Device::cpu});
  const auto advice = [&](const Model& model) {
    return explain_gap(context, model, fit(context, model)).advice;
  };
  EXPECT_EQ(advice(make_two_mode_target(2, 8)), Family::mixture);
  EXPECT_EQ(advice(make_banana_target(2, 1)), Family::flow);
  EXPECT_EQ(advice(toy()), std::nullopt);
}

}  // namespace
}  // namespace cuelbo::test
