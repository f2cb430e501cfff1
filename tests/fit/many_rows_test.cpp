// Regressions with enough rows for Newton's steps and paired draws, against quadrature.
#include <Eigen/Cholesky>
#include <numbers>

#include "base/linear_algebra.hpp"
#include "support/platforms.hpp"
#include "support/problems.hpp"

namespace cuelbo::test {
namespace {

using ManyRows = OnPlatform;
constexpr std::size_t kRows = 1200;

/// Over a box about q, of one or two dimensions.
double integrate_near(const LogJoint& log_joint, const Approximation& q, int steps = 24) {
  Values low = q.mean();
  Values high = q.mean();
  for (std::size_t j = 0; j < low.size(); ++j) {
    low[j] -= 8 * q.sd()[j];
    high[j] += 8 * q.sd()[j];
  }
  return log_integral([&](const Values& z) { return log_joint(z).value; }, low, high, steps);
}

void expect_true_figures(const Fit& f, double truth) {
  EXPECT_TRUE(f.log_evidence.reliable);
  EXPECT_LE(f.log_evidence.standard_error, 0.003);
  EXPECT_NEAR(f.log_evidence.value, truth, 4 * f.log_evidence.standard_error);
  EXPECT_LT(f.elbo.value, truth + 4 * f.elbo.standard_error);
  EXPECT_LT(f.iw_bound.value, truth + 4 * f.iw_bound.standard_error);
}

TEST_P(ManyRows, EveryLikelihoodNeedsFewDraws) {
  for (const Variant& variant : kVariants) {
    if (slow() && (single() || variant.likelihood != Likelihood::poisson)) continue;
    SCOPED_TRACE(&variant - kVariants.data());
    const PlainRegression plain = random_regression(variant, kRows, 1);
    const Fit f = fit(context(), plain.model());
    const double truth = integrate_near(plain, f.q);
    expect_true_figures(f, truth);
    EXPECT_EQ(f.warnings, std::vector<std::string>());
    EXPECT_LE(f.log_evidence.samples, 1024);
    EXPECT_NEAR(f.elbo.value, truth, 0.01);
    // The moments of the slope's distance from a point well below it.
    const double sd = f.posterior[0].sd;
    const double base = f.posterior[0].mean - 10 * sd;
    const auto moment = [&](int power) {
      const auto tilted = [&](const Values& z) {
        return Density{plain(z).value + power * std::log((z[0] - base) / sd), {}};
      };
      return std::exp(integrate_near(tilted, f.q) - truth);
    };
    const double mean = moment(1);
    EXPECT_NEAR(mean, 10, 0.02);
    EXPECT_NEAR(std::sqrt(moment(2) - mean * mean), 1, 0.02);
  }
}

INSTANTIATE_TEST_SUITE_P(On, ManyRows, testing::ValuesIn(platforms()), platform_name);

TEST(PairedDraws, TheirErrorsAreCalibrated) {
  Context context({Device::cpu});
  for (const Likelihood likelihood : {Likelihood::poisson, Likelihood::gamma}) {
    const PlainRegression plain = random_regression({likelihood}, kRows, 1);
    const Model model = plain.model();
    const double truth = integrate_near(plain, fit(context, model).q);
    int covered = 0;
    for (std::uint64_t seed = 0; seed < 200; ++seed) {
      const Evidence e = fit(context, model, {.seed = seed}).log_evidence;
      covered += std::abs(e.value - truth) < 2 * e.standard_error ? 1 : 0;
    }
    EXPECT_GE(covered, 180) << name(likelihood);
  }
}

// Three events leave the intercept far from normal, however many rows there are.
TEST(PairedDraws, ASkewedPosteriorIsNotTakenForANormal) {
  Context context({Device::cpu});
  for (const std::size_t events : {0, 1, 3}) {
    PlainRegression plain{Likelihood::logistic, 1, Values(kRows, 1), Values(kRows)};
    plain.prior_scale = 10;
    std::fill_n(plain.y.begin(), events, 1);
    const double truth =
        log_integral([&](const Values& z) { return plain(z).value; }, {-70}, {0}, 700);
    for (std::uint64_t seed = 0; seed < 2; ++seed)
      expect_true_figures(fit(context, plain.model(), {.seed = seed}), truth);
  }
}

// Two copies of a column are one column that is sqrt(2) times as long.
TEST(NewtonsSteps, RawColumnsMayBeExactlyCollinear) {
  Context context({Device::cpu});
  for (const Likelihood likelihood : {Likelihood::logistic, Likelihood::gaussian}) {
    PlainRegression one = random_regression({likelihood}, kRows, 1);
    PlainRegression two = one;
    two.features = 2;
    two.x.clear();
    for (double& x : one.x) {
      two.x.insert(two.x.end(), 2, 1e6 * x);
      x *= 1e6 * std::numbers::sqrt2;
    }
    expect_true_figures(fit(context, two.model()),
                        integrate_near(one, fit(context, one.model()).q));
  }
}

TEST(NewtonsSteps, RawColumnsMayBeHugeOrTiny) {
  Context context({Device::cpu});
  const PlainRegression plain = random_regression({Likelihood::poisson}, kRows, 1);
  const auto fit_in = [&](double unit) {
    Values x = plain.x;
    for (double& own : x) own *= unit;
    const Table table = Table().add_numbers("x", x).add_numbers("y", plain.y);
    return fit(context, make_model(table, "poisson(y ~ x, standardize=false)"));
  };
  const Fit usual = fit_in(1);
  for (const double unit : {1e-200, 1e-120, 1e120}) {
    const Fit f = fit_in(unit);
    EXPECT_NEAR(f.log_evidence.value, usual.log_evidence.value,
                4 * std::hypot(f.log_evidence.standard_error, usual.log_evidence.standard_error));
    EXPECT_NEAR(f.posterior.at(1).sd * unit / usual.posterior[1].sd, 1, 0.02) << unit;
  }
}

// Given sigma, the coefficients' posterior is normal.
TEST(CrossProducts, AFactorsEvidenceMatchesItsClosedForm) {
  using detail::Matrix;
  constexpr std::size_t kLevels = 210;
  PlainRegression plain = random_regression({Likelihood::gaussian}, 12 * kLevels, 1);
  std::vector<std::string> levels;
  Matrix x = Matrix::Zero(12 * kLevels, kLevels + 1);
  for (Eigen::Index i = 0; i < x.rows(); ++i) {
    const Eigen::Index level = i % (x.cols() - 1);
    levels.push_back("level " + std::to_string(level));
    x(i, level) = 1;
    x(i, kLevels) = plain.x[detail::to_size(i)];
    plain.y[detail::to_size(i)] += std::sin(level);
  }
  const Table table =
      Table().add_numbers("x", plain.x).add_numbers("y", plain.y).add_text("g", levels);
  plain = {Likelihood::gaussian, kLevels + 1, detail::flatten(x), plain.y};
  const Matrix products = x.transpose() * x;
  const detail::Vector pull = x.transpose() * detail::as_vector(plain.y);
  const auto log_marginal = [&](const Values& t) {
    const double precision = std::exp(-2 * t[0]);
    const Eigen::LLT<Matrix> factor(precision * products + Matrix::Identity(x.cols(), x.cols()) /
                                                               std::pow(plain.prior_scale, 2));
    Values z = detail::flatten(factor.solve(precision * pull));
    z.push_back(t[0]);
    return plain(z).value + 0.5 * (kLevels + 1) * std::log(2 * std::numbers::pi) -
           factor.matrixLLT().diagonal().array().log().sum();
  };
  const double truth = log_integral(log_marginal, {0.25}, {0.55}, 30);

  Context context({Device::cpu});
  const Model model =
      make_model(table, "gaussian(y ~ 0 + g + x, standardize=false, prior_scale=2)");
  for (const Family family : {Family::mean_field, Family::full_rank})
    expect_true_figures(fit(context, model, {.family = family}), truth);
}

// L-BFGS on fixed draws is another route to the same optimum.
TEST(NewtonsSteps, ReachTheBestElboOfEitherFamily) {
  Context context({Device::cpu});
  for (const Variant& variant : kVariants) {
    PlainRegression plain = random_regression(variant, kRows, 3);
    for (std::size_t i = 0; i < kRows; ++i) plain.x[3 * i] += 2 * plain.x[3 * i + 1];
    for (const Family family : {Family::mean_field, Family::full_rank}) {
      const Estimate ours = fit(context, plain.model(), {.family = family}).elbo;
      const Estimate other =
          fit(context, plain.model(), {.family = family, .optimiser = Optimiser::lbfgs}).elbo;
      EXPECT_NEAR(ours.value, other.value,
                  0.005 + 4 * std::hypot(ours.standard_error, other.standard_error))
          << name(variant.likelihood) << ' ' << name(family);
    }
  }
}

}  // namespace
}  // namespace cuelbo::test
