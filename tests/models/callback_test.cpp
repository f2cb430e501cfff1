#include <gmock/gmock.h>

#include <numbers>

#include "support/data.hpp"
#include "support/errors.hpp"
#include "support/problems.hpp"
#include "support/temp_dir.hpp"
#include "support/user_models.hpp"

namespace cuelbo::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Callbacks : public testing::Test {
 protected:
  /// A standard normal cut off below -3.
  static Callback truncated() {
    return callback_of(
        [](const Values& z) {
          return z[0] < -3
                     ? Density{-HUGE_VAL, {NAN}}
                     : Density{-0.5 * (z[0] * z[0] + std::log(2 * std::numbers::pi)), {-z[0]}};
        },
        1);
  }

  Context context_{{Device::cpu}};
  GaussianTarget target_ = random_gaussian_target(3);
  Callback callback_ = callback_of(plain_gaussian(target_), 3);
};

TEST_F(Callbacks, FitWithOrWithoutAGradient) {
  // Far from the start, and narrow.
  for (double& mean : target_.mean) mean += 30;
  for (double& entry : target_.covariance) entry *= 1e-2;
  callback_ = callback_of(plain_gaussian(target_), 3);
  for (const bool has_gradient : {true, false}) {
    callback_.has_gradient = has_gradient;
    const Fit f = fit(context_, make_callback_model(callback_));
    EXPECT_TRUE(f.converged());
    EXPECT_NEAR(exact_elbo(target_, f.q), -3, 0.01);
    EXPECT_NEAR(f.log_evidence.value, -3, 4 * f.log_evidence.standard_error);
    EXPECT_EQ(f.posterior[2].name, "z3");
  }
}

TEST_F(Callbacks, WithoutAGradientTakeOnlyScoreEstimators) {
  callback_.has_gradient = false;
  callback_.evaluate = [inner = callback_.evaluate](const Draws& draws) {
    ASSERT_EQ(draws.gradient, nullptr);
    inner(draws);
  };
  const Model model = make_callback_model(callback_);
  const Approximation q = Approximation::full_rank(3);
  EXPECT_THAT(error_from([&] { return estimate(context_, model, q); }),
              HasSubstr("has no gradient; use rloo"));
  const Estimate e = estimate(context_, model, q, {.gradient = Gradient::rloo});
  EXPECT_NEAR(e.value, exact_elbo(target_, q), 4 * e.standard_error);
  for (const EstimatorVariance& row :
       variance(context_, model, q, {.samplings = {Sampling::iid}, .samples = 64, .repeats = 20})
           .rows) {
    EXPECT_THAT(row.gradient, testing::AnyOf(Gradient::score, Gradient::rloo, Gradient::vimco));
    EXPECT_LT(row.bias, 3 * row.bias_noise);
  }
  for (const Family family : {Family::mean_field, Family::mixture}) {
    const Fit f = fit(context_, model, {.family = family, .target_error = 0.01});
    EXPECT_NEAR(f.log_evidence.value, -3, 4 * f.log_evidence.standard_error);
  }
}

TEST_F(Callbacks, WhatTheyThrowArrivesIntact) {
  struct Diverged : std::runtime_error {
    explicit Diverged(int own) : std::runtime_error("diverged"), code(own) {}
    int code;
  };
  for (const int fatal : {1, 2, 3, 12}) {
    int calls = 0;
    Callback failing = callback_;
    failing.evaluate = [&](const Draws& draws) {
      if (++calls == fatal) throw Diverged(fatal);
      callback_.evaluate(draws);
    };
    int code = 0;
    try {
      compare(context_, {make_callback_model(failing)});
    } catch (const Diverged& error) {
      code = error.code;
    }
    EXPECT_EQ(code, fatal);
  }
  EXPECT_TRUE(fit(context_, make_callback_model(callback_)).converged());
}

TEST_F(Callbacks, MistakesAreNamed) {
  const Approximation q = Approximation::mean_field(3);
  const auto failure = [&](const std::function<void(const Draws&)>& after) {
    Callback faulty = callback_;
    faulty.evaluate = [&](const Draws& draws) {
      callback_.evaluate(draws);
      after(draws);
    };
    return error_from<Error>(
        [&] { return estimate(context_, make_callback_model(faulty), q, {.samples = 10}); });
  };
  EXPECT_THAT(failure([](const Draws& d) { d.log_density[6] = NAN; }),
              HasSubstr("is NaN at draw 7, where z1 = "));
  EXPECT_THAT(failure([](const Draws& d) { d.log_density[0] = INFINITY; }),
              HasSubstr("is +inf at draw 1"));
  EXPECT_THAT(failure([](const Draws& d) { d.gradient[4] = NAN; }),
              HasSubstr("in z2 is NaN at draw 2"));
  EXPECT_THAT(
      failure([&](const Draws&) { estimate(context_, toy(), Approximation::mean_field(1)); }),
      HasSubstr("the Context that called it"));
  callback_.evaluate = [](const Draws&) {};
  EXPECT_THAT(failure([](const Draws&) {}), HasSubstr("NaN at draw 1"));
  callback_.memory = Memory::device;
  EXPECT_THAT(failure([](const Draws&) {}), HasSubstr("needs a CUDA context"));
  callback_.names[1] = "z1";
  EXPECT_THAT(error_from([&] { return make_callback_model(callback_); }), HasSubstr("used twice"));
}

TEST_F(Callbacks, ReportTheirOwnValuesAndDoubts) {
  const auto normal = [](const Values& z) {
    return Density{-0.5 * (z[0] * z[0] + std::log(2 * std::numbers::pi)), {-z[0]}};
  };
  Callback own = callback_of(normal, 1);
  own.reported = {"scale"};
  EXPECT_THAT(error_from([&] { return make_callback_model(own); }), HasSubstr("need each other"));
  own.report = [](std::span<const double> z, std::span<double> values) {
    std::ranges::transform(z, values.begin(), [](double x) { return std::exp(x); });
  };
  own.safe_ranges = {{1e-9, 1e9}};
  const Fit f = fit(context_, make_callback_model(own));
  const Marginal& scale = f.posterior.at(0);
  EXPECT_TRUE(f.log_evidence.reliable);
  EXPECT_EQ(scale.name, "scale");
  EXPECT_NEAR(scale.mean, std::exp(0.5), 4 * scale.sd / std::sqrt(f.log_evidence.ess));

  const auto doubts = [&] {
    const Fit doubted =
        fit(context_, make_callback_model(own), {.method = Evidence::Method::importance});
    EXPECT_FALSE(doubted.log_evidence.reliable);
    return doubted.warnings;
  };
  own.safe_ranges = {{0.2, 1e9}};
  EXPECT_THAT(doubts(), ElementsAre(HasSubstr("The posterior of scale comes so close")));
  own.safe_ranges.clear();
  own.unnormalised = {"It is flat."};
  EXPECT_THAT(doubts(), ElementsAre(HasSubstr("not normalised")));
}

TEST_F(Callbacks, PriorDrawsLeadToAModeThatNothingElseShows) {
  // Two modes of equal mass, of which the far one has no slope leading to it.
  const auto two = [](const Values& z) {
    const double centre = std::abs(z[0] - 7000) < 8 && std::abs(z[1] + 3000) < 8 ? 1000 : 0;
    const double x = z[0] - 7 * centre;
    const double y = z[1] + 3 * centre;
    return Density{-0.5 * (x * x + y * y) - std::log(4 * std::numbers::pi), {-x, -y}};
  };
  Callback own = callback_of(two, 2);
  own.prior_draws = {1, -1, 7002, -2999};
  const Evidence evidence = fit(context_, make_callback_model(own)).log_evidence;
  EXPECT_TRUE(evidence.reliable);
  EXPECT_NEAR(evidence.value, 0, 4 * evidence.standard_error);
}

TEST_F(Callbacks, MinusInfinityIsAWeightOfZero) {
  const Model model = make_callback_model(truncated());
  const Approximation q = Approximation::mean_field(1);
  const Estimate elbo = estimate(context_, model, q);
  EXPECT_EQ(elbo.value, -INFINITY);
  EXPECT_FALSE(elbo.reliable);
  EXPECT_TRUE(elbo.gradient.empty());
  const double truth = std::log(1 - std::erfc(3 / std::numbers::sqrt2) / 2);
  for (const Gradient gradient : {Gradient::reparam, Gradient::dreg, Gradient::vimco}) {
    const Estimate e = estimate(context_, model, q, {Bound::importance_weighted(64), gradient});
    EXPECT_NEAR(e.value, truth, 4 * e.standard_error);
    EXPECT_TRUE(std::isfinite(e.gradient[0] + e.gradient[1]));
  }

  Callback half = truncated();
  half.evaluate = [inner = half.evaluate](const Draws& draws) {
    inner(draws);
    for (std::size_t s = 0; s < draws.count; ++s)
      draws.log_density[s] += draws.z[s] < -2 ? -HUGE_VAL : 0;
  };
  const Fit f = fit(context_, make_callback_model(half));
  EXPECT_NEAR(f.log_evidence.value, std::log(1 - std::erfc(std::numbers::sqrt2) / 2),
              4 * f.log_evidence.standard_error);
  EXPECT_FALSE(f.elbo.reliable);
  EXPECT_THAT(f.warnings, testing::Contains(HasSubstr("ELBO is minus infinity")));
  Fit vanished = f;
  vanished.elbo = elbo;
  const TempDir folder;
  save_fit(vanished, folder.path() / "fit");
  EXPECT_EQ(load_fit(folder.path() / "fit").elbo.value, -INFINITY);
  half.start = {-5};
  EXPECT_THAT(error_from<Error>([&] { return fit(context_, make_callback_model(half)); }),
              HasSubstr("give a start inside its support"));
}

TEST_F(Callbacks, TheGradientCheckerAllowsForADensityRoundedToFloat) {
  for (const double factor : {1.0, 0.0, 1.2}) {
    const Model model = make_callback_model(callback_of(
        [factor](const Values& z) {
          return Density{static_cast<float>(-100 - std::pow(z[0], 4)),
                         {-4 * factor * std::pow(z[0], 3)}};
        },
        1));
    EXPECT_EQ(check_gradient(context_, model, Values{0.7}).passed, factor == 1);
  }
}

TEST_F(Callbacks, TheGradientCheckerNamesTheCoordinateAtFault) {
  // The coordinates' scales run from 1e-4 to 1e4.
  const auto model = [](double error) {
    return make_callback_model(callback_of(
        [error](const Values& z) {
          return Density{
              std::sin(1e4 * z[0]) + std::log(z[1]) - std::exp(1e-4 * z[2]) - 1e3,
              {1e4 * std::cos(1e4 * z[0]), (1 + error) / z[1], -1e-4 * std::exp(1e-4 * z[2])}};
        },
        3));
  };
  const Values z{0.3, 0.01, 2e4};
  EXPECT_TRUE(check_gradient(context_, model(0), z).passed);
  const GradientCheck check = check_gradient(context_, model(1e-3), z);
  EXPECT_FALSE(check.passed);
  EXPECT_THAT(check.faults, ElementsAre(1));
  EXPECT_EQ(check.message, "the gradient in z2 is 100.1, but differences give 100");
  EXPECT_THAT(error_from([&] { return check_gradient(context_, model(0), Values{0, -1, 0}); }),
              HasSubstr("at this point"));
}

}  // namespace
}  // namespace cuelbo::test
