// What each likelihood of the list says of itself, against its textbook density.
#include <gmock/gmock.h>

#include "base/variates.hpp"
#include "conformance/conformance.hpp"
#include "models/traced/node.hpp"
#include "support/errors.hpp"

namespace cuelbo::test {
namespace {

using detail::traits_of;

TEST_P(Conformance, EveryTracedLikelihoodMatchesPlainLoops) {
  using namespace traced;
  for (const Variant& variant : kVariants) {
    SCOPED_TRACE(name(variant.likelihood));
    const PlainRegression r = random_regression(variant, 37, 1);
    Builder b;
    const Value slope = b.real("slope");
    b.prior(slope, normal(0, 1));
    std::vector<Value> extras;
    for (const kernels::Extra& extra : traits_of(r.likelihood).extras) {
      extras.push_back(b.positive(extra.name));
      b.prior(extras.back(), log_normal(0, 1));
    }
    std::optional<Value> trials;
    if (variant.trials) trials = data("n", r.trials);
    b.observe(data("y", r.y), likelihood(r.likelihood, data("x", r.x) * slope + data("o", r.offset),
                                         extras, trials));
    const LogJoint truth = [&](const Values& z) {
      Density d = r.log_likelihood(z);
      for (std::size_t j = 0; j < z.size(); ++j) {
        d.value -= 0.5 * z[j] * z[j] + kernels::kHalfLogTwoPi;
        d.gradient[j] -= z[j];
      }
      return d;
    };
    const Model model = b.build();
    expect_plain(model, truth, random_approximation(Family::full_rank, model.dim()),
                 {.samples = 33});
  }
}

TEST(TracedLikelihoods, TakeDataAndExtrasOfAnyShape) {
  using namespace traced;
  const Value counts = data("y", Values{3, 3, 0});
  const Value phi = data("phi", Values{0.5, 2, 7});
  const auto total = [](const Value& density) { return sum(density).node()->at(0); };
  EXPECT_NEAR(total(likelihood(Likelihood::negbin, 0.3, {phi}).log_density(counts)),
              total(negative_binomial(exp(Value(0.3)), phi).log_density(counts)), 1e-12);
  EXPECT_NEAR(total(likelihood(Likelihood::gaussian, 1, {2}).log_density(data("y", Values{3, 3}))),
              2 * total(normal(1, 2).log_density(3)), 1e-12);
}

TEST(TracedLikelihoods, RefuseWhatTheyCannotTake) {
  using namespace traced;
  using testing::HasSubstr;
  Builder b;
  const Value z = b.real("z");
  EXPECT_THAT(error_from([&] { return likelihood(Likelihood::gamma, z); }),
              HasSubstr("takes a linear predictor and shape"));
  EXPECT_THAT(error_from([&] { return likelihood(Likelihood::gamma, z, {-1}); }),
              HasSubstr("the shape of gamma(z, -1) must be positive"));
  EXPECT_THAT(error_from([&] { return likelihood(Likelihood::poisson, z, {}, 5); }),
              HasSubstr("only logistic and probit models take trials"));
  EXPECT_THAT(error_from([&] { b.observe(6, likelihood(Likelihood::probit, z, {}, 5)); }),
              HasSubstr("outside the support"));
  EXPECT_THAT(error_from([&] { b.prior(z, likelihood(Likelihood::gaussian, 0, {1})); }),
              HasSubstr("is for data"));
}

// Draws from a density have its mean, and give each of its scores a mean of 0.
TEST(Likelihoods, DrawFromTheirOwnDensities) {
  constexpr int kDraws = 20000;
  constexpr double kPredictor = 0.4;
  for (const Variant& variant : kVariants) {
    SCOPED_TRACE(name(variant.likelihood));
    const detail::LikelihoodTraits& traits = traits_of(variant.likelihood);
    const double trials = variant.trials ? 7 : 1;
    const Values extras(traits.extras.size(), 0.7);
    Values z(1 + extras.size(), std::log(0.7));
    z[0] = kPredictor;
    detail::RandomVariates random({1, detail::Purpose::prediction});
    Values sums(1 + z.size());
    Values squares(sums.size());
    for (int i = 0; i < kDraws; ++i) {
      const double y = traits.draw(kPredictor, extras.data(), trials, random);
      const PlainRegression row{variant.likelihood, 1, {1}, {y}, {}, {trials}};
      Values own = row.log_likelihood(z).gradient;
      own.push_back(y - trials * traits.mean(kPredictor, extras.data()));
      for (std::size_t j = 0; j < own.size(); ++j) {
        sums[j] += own[j];
        squares[j] += own[j] * own[j];
      }
    }
    for (std::size_t j = 0; j < sums.size(); ++j)
      EXPECT_NEAR(sums[j], 0, 4 * std::sqrt(squares[j])) << j;
  }
}

TEST(Likelihoods, AreAsConcaveAsTheySay) {
  for (const Variant& variant : kVariants) {
    SCOPED_TRACE(name(variant.likelihood));
    const detail::LikelihoodTraits& traits = traits_of(variant.likelihood);
    const PlainRegression r = random_regression(variant, 20, 1);
    Values falls;
    for (std::size_t i = 0; i < r.y.size(); ++i) {
      const PlainRegression row{r.likelihood, 1,  {1},
                                {r.y[i]},     {}, {variant.trials ? r.trials[i] : 1}};
      const auto slope = [&](double predictor) {
        Values z(1 + traits.extras.size());
        z[0] = predictor;
        return row.log_likelihood(z).gradient[0];
      };
      for (int predictor = -5; predictor < 5; ++predictor)
        falls.push_back(slope(predictor) - slope(predictor + 1));
    }
    const auto [least, most] = std::ranges::minmax(falls);
    EXPECT_EQ(traits.concavity, least < 0             ? kernels::Concavity::none
                                : most - least > 1e-9 ? kernels::Concavity::concave
                                                      : kernels::Concavity::quadratic);
  }
}

}  // namespace
}  // namespace cuelbo::test
