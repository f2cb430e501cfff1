// The public `estimate` against closed forms, finite differences and its own error bars.
#include <gmock/gmock.h>

#include "support/errors.hpp"
#include "support/platforms.hpp"
#include "support/problems.hpp"

namespace cuelbo::test {
namespace {

using testing::HasSubstr;
using Bounds = OnPlatform;

TEST_P(Bounds, EqualTheEvidenceAtThePosterior) {
  const Approximation posterior = Approximation::mean_field(Values{0.5}, Values{std::sqrt(0.5)});
  for (const std::int64_t k : {1, 7, 64}) {
    const Estimate e = estimate(context(), toy(), posterior,
                                {.bound = Bound::importance_weighted(k), .samples = 896});
    EXPECT_NEAR(e.value, kToyEvidence, single() ? 1e-6 : 1e-14);
    EXPECT_TRUE(e.reliable);
  }
}

TEST_P(Bounds, RiseWithKFromTheElboToTheEvidence) {
  const auto at = [&](std::int64_t k) {
    return estimate(context(), toy(), Approximation::mean_field(1),
                    {.bound = Bound::importance_weighted(k), .samples = 21000});
  };
  EXPECT_NEAR(at(1).value, -1.918939, 4 * at(1).standard_error);
  EXPECT_GT(at(3).value, at(1).value + 0.1);
  EXPECT_GT(at(500).value, at(3).value + 0.03);
  EXPECT_NEAR(at(500).value, kToyEvidence, 4 * at(500).standard_error);
}

TEST_P(Bounds, IntervalsCoverTheClosedForm) {
  const GaussianTarget target = random_gaussian_target(3);
  const Model model = make_gaussian_target(target);
  const Approximation q = random_approximation(Family::mean_field, 3, 1.2);
  for (const Sampling sampling : {Sampling::iid, Sampling::antithetic, Sampling::rqmc}) {
    int covered = 0;
    int trusted = 0;
    for (std::uint64_t seed = 0; seed < 200; ++seed) {
      const Estimate e = estimate(
          context(), model, q,
          {.gradient = Gradient::none, .samples = 1024, .seed = seed, .sampling = sampling});
      covered += std::abs(e.value - exact_elbo(target, q)) < 1.96 * e.standard_error ? 1 : 0;
      trusted += e.reliable ? 1 : 0;
    }
    // 190, within three binomial standard deviations.
    EXPECT_NEAR(covered, 190, 9) << name(sampling);
    EXPECT_GT(trusted, 180) << name(sampling);
  }
}

TEST_P(Bounds, GradientsAgreeWithFiniteDifferences) {
  const double step = single() ? 4e-3 : 1e-5;
  for (const Variant& variant : kVariants) {
    const Model model = random_regression(variant, 11, 2).model();
    const Approximation q = random_approximation(Family::full_rank, model.dim());
    for (const Bound bound : {Bound::elbo(), Bound::importance_weighted(5)}) {
      const Values gradient =
          estimate(context(), model, q, {.bound = bound, .samples = 20}).gradient;
      for (std::size_t i = 0; i < gradient.size(); ++i) {
        const auto moved = [&](double by) {
          Values parameters = q.parameters();
          parameters[i] += by;
          return estimate(context(), model, q.with_parameters(parameters),
                          {bound, Gradient::none, 20})
              .value;
        };
        EXPECT_NEAR(gradient[i], (moved(step) - moved(-step)) / (2 * step),
                    (single() ? 5e-3 : 1e-7) * (1 + std::abs(gradient[i])))
            << "likelihood " << &variant - kVariants.data() << ", parameter " << i;
      }
    }
  }
}

TEST_P(Bounds, AnOverflowIsAnErrorAndTheContextSurvives) {
  const Model model = PlainRegression{Likelihood::poisson, 1, {800}, {0}}.model();
  const auto at = [&](double sd) {
    return estimate(context(), model, Approximation::mean_field(Values{0}, Values{sd}),
                    {.samples = 100});
  };
  const double before = at(1e-4).value;
  EXPECT_THAT(error_from<Error>([&] { return at(1); }), HasSubstr("not finite"));
  EXPECT_EQ(at(1e-4).value, before);
}

TEST_P(Bounds, AnErrorThatRestsOnFewDrawsIsNotTrusted) {
  const Estimate one = estimate(context(), toy(), Approximation::mean_field(1), {.samples = 1});
  EXPECT_EQ(one.standard_error, INFINITY);
  EXPECT_FALSE(one.reliable);
  // The log weight is -exp(12 z), so the largest draw is nearly the whole sum.
  const Model skewed = PlainRegression{Likelihood::poisson, 1, {12}, {0}}.model();
  EXPECT_FALSE(
      estimate(context(), skewed, Approximation::mean_field(1), {.samples = 2000}).reliable);
}

INSTANTIATE_TEST_SUITE_P(On, Bounds, testing::ValuesIn(platforms()), platform_name);

TEST(Threads, DoNotChangeABit) {
  const Model tall = random_regression({Likelihood::negbin}, 9001, 9).model();
  const Approximation q = random_approximation(Family::full_rank, tall.dim());
  for (const Precision precision : {Precision::f64, Precision::f32}) {
    const auto with = [&](int threads, std::uint64_t seed) {
      Context context({Device::cpu, precision, threads});
      Estimate e =
          estimate(context, tall, q,
                   {.bound = Bound::importance_weighted(3), .samples = 2499, .seed = seed});
      e.gradient.insert(e.gradient.end(), {e.value, e.standard_error});
      return std::pair(e.gradient,
                       to_json(fit(context, model_of("pima.csv", kPimaSmall), {.seed = seed})));
    };
    const auto alone = with(1, 9);
    EXPECT_EQ(with(2, 9), alone);
    EXPECT_EQ(with(5, 9), alone);
    EXPECT_NE(with(2, 10).first, alone.first);
  }
}

TEST(EstimateOptions, ThatWouldBeBiasedAreRefusedWithTheAlternative) {
  Context context({Device::cpu});
  const Model model = random_regression({Likelihood::poisson}, 9, 1).model();
  const auto expect = [&](const EstimateOptions& options, const char* advice,
                          Family family = Family::mean_field) {
    EXPECT_THAT(error_from([&] {
                  return estimate(context, model, Approximation::mean_field(1).convert(family),
                                  options);
                }),
                HasSubstr(advice));
  };
  expect({Bound::importance_weighted(8), Gradient::stl},
         "biased for the iw bound with k = 8; use dreg");
  expect({Bound::renyi(8, 0.5), Gradient::rloo}, "use vimco");
  expect({Bound::importance_weighted(8), Gradient::local}, "use dreg");
  expect({Bound::cubo(), Gradient::stl}, "use dreg");
  expect({Bound::jackknife(8), Gradient::dreg}, "use reparam or score");
  expect({.gradient = Gradient::linearised}, "needs a normal q", Family::student);
  expect({.exact_entropy = true}, "ELBO of a normal q", Family::flow);
  for (const Bound bound : {Bound::importance_weighted(8), Bound::renyi(8, 0.5), Bound::cubo()}) {
    expect({.bound = bound, .batch_rows = 3}, "use the ELBO, or all the rows");
  }
  expect({.batch_rows = 10}, "batch_rows must be from 1 to 9");
  expect({Bound::renyi(8, 1)}, "use elbo");
  expect({Bound::renyi(8, NAN)}, "alpha must be");
}

TEST(EstimateOptions, AreRefusedByName) {
  Context context({Device::cpu});
  const auto refusal = [&](const EstimateOptions& options, std::size_t dim = 1) {
    return error_from(
        [&] { return estimate(context, toy(), Approximation::mean_field(dim), options); });
  };
  EXPECT_THAT(refusal({.samples = -1}), HasSubstr("samples must be from 1"));
  EXPECT_THAT(refusal({.samples = std::int64_t{1} << 60}), HasSubstr("samples must be from 1"));
  EXPECT_THAT(refusal({.bound = Bound::importance_weighted(0)}), HasSubstr("k must be"));
  EXPECT_THAT(refusal({.bound = Bound::importance_weighted(9), .samples = 8}),
              HasSubstr("not a multiple of k = 9; use 9"));
  EXPECT_THAT(refusal({.bound = Bound::renyi(64, 0.5), .samples = 1000}),
              HasSubstr("use 960 or 1024"));
  EXPECT_THAT(refusal({.samples = 8, .sampling = Sampling::rqmc}), HasSubstr("at least 32"));
  EXPECT_THAT(refusal({.sampling = Sampling::rqmc, .scrambles = 0}), HasSubstr("scrambles"));
  EXPECT_THAT(refusal({}, 2), HasSubstr("has 2 dimensions"));
  EXPECT_THAT(error_from([] { return Context({.threads = -1}); }), HasSubstr("threads"));
}

}  // namespace
}  // namespace cuelbo::test
