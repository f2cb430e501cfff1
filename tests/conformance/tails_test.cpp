// Extreme linear predictors, counts and dispersions.
#include <numbers>

#include "conformance/conformance.hpp"

namespace cuelbo::test {
namespace {

struct Term {
  double value;
  double slope;
};

/// One row's log likelihood and slope, read through a q that is a point and a prior that is flat.
template <class Run>
Term term_at(const Run& run, Likelihood likelihood, double y, double eta, Values trials = {},
             Values point = {0}) {
  constexpr double kNarrow = 1e-30;
  const PlainRegression r{likelihood, 1, {1}, {y}, {eta}, std::move(trials), 1e10};
  const Approximation q = Approximation::mean_field(point, Values(point.size(), kNarrow));
  const Estimate e = run(r.model(), q);
  double rest = -std::log(r.prior_scale) - 0.5 * std::log(2 * std::numbers::pi);
  for (const double z : plain_noise(0, 0, point.size())) {
    rest += 0.5 * (z * z + std::log(2 * std::numbers::pi)) + std::log(kNarrow);
  }
  return {e.value - rest, e.gradient[0]};
}

TEST_P(Conformance, LogitsInTheTails) {
  const auto once = [&](const Model& m, const Approximation& q) {
    return run(m, q, {.samples = 1});
  };
  for (const Values& trials : {Values{}, Values{1}}) {
    for (const double y : {0, 1}) {
      const double toward = 2 * y - 1;
      const Term wrong = term_at(once, Likelihood::logistic, y, -800 * toward, trials);
      EXPECT_NEAR(wrong.value, -800, tolerance(800));
      EXPECT_NEAR(wrong.slope, toward, tolerance(0));
      const Term right = term_at(once, Likelihood::logistic, y, 800 * toward, trials);
      EXPECT_NEAR(right.value, 0, tolerance(10));
      EXPECT_NEAR(right.slope, 0, 1e-30);
      EXPECT_NEAR(term_at(once, Likelihood::logistic, y, 25 * toward, trials).slope,
                  toward * 1.388794e-11, 1e-16);
    }
  }
}

TEST_P(Conformance, ProbitInTheTails) {
  const auto once = [&](const Model& m, const Approximation& q) {
    return run(m, q, {.samples = 1});
  };
  for (const double y : {0, 1}) {
    const Term t = term_at(once, Likelihood::probit, y, 45 - 90 * y);
    EXPECT_NEAR(t.value, -1017.226094, 1e-6 + tolerance(1017));
    EXPECT_NEAR(t.slope, (2 * y - 1) * 45.022200, 1e-6 + tolerance(45));
  }
}

TEST_P(Conformance, NegativeBinomialTendsToPoisson) {
  const auto once = [&](const Model& m, const Approximation& q) {
    return run(m, q, {.samples = 1});
  };
  for (const auto& [phi, truth] : {std::pair{1e3, -1.713317}, {1e5, -1.712328}}) {
    const Term t = term_at(once, Likelihood::negbin, 3, std::log(2), {}, {0, std::log(phi)});
    const double scaled = 0.005 * phi;  // the default prior here is Gamma(0.1, 0.005)
    const double prior = 0.1 * std::log(scaled) - scaled - std::lgamma(0.1);
    EXPECT_NEAR(t.value - prior, truth, 1e-6 + tolerance(3));
  }
  // Here phi's prior swamps the value, but not the slope.
  EXPECT_NEAR(term_at(once, Likelihood::negbin, 3, std::log(2), {}, {0, std::log(1e15)}).slope, 1,
              tolerance(3));
}

TEST_P(Conformance, LargeResponsesKeepTheirDigits) {
  for (const Variant& variant : kVariants) {
    if (variant.likelihood == Likelihood::probit || variant.likelihood == Likelihood::beta)
      continue;
    if (variant.likelihood == Likelihood::logistic && !variant.trials) continue;
    SCOPED_TRACE(&variant - kVariants.data());
    PlainRegression r = random_regression(variant, 200, 2);
    for (std::size_t i = 0; i < r.y.size(); ++i) {
      r.y[i] = 50000 + std::round(r.y[i]);
      r.offset[i] = variant.trials ? 0 : std::log(50000);
      if (variant.trials) r.trials[i] = 100000;
      if (detail::traits_of(r.likelihood).support.low < 0) {
        r.offset[i] = 50000;
      }
    }
    const Model model = r.model();
    const Approximation q =
        Approximation::mean_field(Values(model.dim(), 0), Values(model.dim(), 1e-3));
    // Textbook formulas in f32 would be off by about a nat.
    EXPECT_NEAR(run(model, q, {.samples = 5}).value, plain_estimate(r, q, {.samples = 5}).value,
                single() ? 1e-3 : 1e-6);
  }
}

TEST_P(Conformance, BetaInItsTails) {
  // Shares that f32 cannot hold, means far on either side of them, and a phi of millions.
  for (const auto& [y, eta, log_phi] : std::vector<std::array<double, 3>>{{1e-60, -3, 0},
                                                                          {1e-60, -130, 2},
                                                                          {1 - 1e-12, 4, 1},
                                                                          {0.3, -200, 3},
                                                                          {0.3, 200, 3},
                                                                          {0.3, -0.847, 14},
                                                                          {1e-6, -13.8, 20},
                                                                          {0.5, 0.2, -12}}) {
    SCOPED_TRACE(testing::Message() << y << " at " << eta);
    const PlainRegression r{Likelihood::beta, 1, {1}, {y}, {eta}};
    const Approximation q = Approximation::mean_field(Values{0, log_phi}, Values(2, 1e-30));
    const Estimate ours = run(r.model(), q, {.samples = 1});
    const Estimate plain = plain_estimate(r, q, {.samples = 1});
    const double slack = single() ? 3e-4 : 1e-6;
    EXPECT_NEAR(ours.value, plain.value, 10 * slack);
    for (std::size_t j = 0; j < 2; ++j)
      EXPECT_NEAR(ours.gradient[j], plain.gradient[j], slack * (10 + std::abs(plain.gradient[j])));
  }
}

TEST_P(Conformance, DrawsOfNoWeightAddNothing) {
  // About one draw in five overflows exp(eta), even in double.
  const PlainRegression r{Likelihood::poisson, 1, {800}, {0}};
  const Estimate e = run(r.model(), Approximation::mean_field(1),
                         {.bound = Bound::importance_weighted(200), .samples = 6400});
  const double evidence =
      log_integral([&](const Values& z) { return r(z).value; }, {-15}, {0.1}, 99999);
  EXPECT_LT(e.value, evidence + 4 * e.standard_error);
  EXPECT_GT(e.value, evidence - 0.5);
  EXPECT_TRUE(std::isfinite(e.gradient[0]) && std::isfinite(e.gradient[1]));
}

}  // namespace
}  // namespace cuelbo::test
