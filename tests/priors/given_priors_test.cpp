// priors=c(...) in single fits.
#include <boost/math/distributions.hpp>

#include "priors/priors.hpp"

namespace cuelbo::test {
namespace {

namespace math = boost::math;

struct KnownPrior {
  std::string code;
  std::function<double(double)> log_density;
};

template <class Distribution>
KnownPrior known(std::string code, Distribution distribution, double factor = 1) {
  return {std::move(code), [=](double x) { return std::log(factor * pdf(distribution, x)); }};
}

std::vector<KnownPrior> real_priors() {
  return {known("normal(0.8, 0.3)", math::normal(0.8, 0.3)),
          known("cauchy(-0.2, 0.5)", math::cauchy(-0.2, 0.5)),
          known("laplace(0.1, 0.4)", math::laplace(0.1, 0.4)),
          known("logistic(1, 0.2)", math::logistic(1, 0.2)),
          {"student_t(3, 0.5, 2)",
           [](double x) { return std::log(pdf(math::students_t(3), (x - 0.5) / 2) / 2); }}};
}

std::vector<KnownPrior> positive_priors() {
  return {known("half_normal(2)", math::normal(0, 2), 2),
          known("half_cauchy(0.5)", math::cauchy(0, 0.5), 2),
          known("lognormal(0.3, 0.7)", math::lognormal(0.3, 0.7)),
          known("exponential(0.4)", math::exponential(0.4)),
          known("gamma(3, 2)", math::gamma_distribution(3.0, 0.5)),
          known("inverse_gamma(2, 3)", math::inverse_gamma(2, 3)),
          known("weibull(1.5, 2)", math::weibull(1.5, 2))};
}

// NOLINTBEGIN(bugprone-throwing-static-initialization)
const Numbers kDoses{-4, -1, 0.5, 2, 3, 6, 1, -2};
const Numbers kEffects{-1.9, 0.3, -0.8, 2.2, 0.4, 3.9, 1.7, -2.5};
// NOLINTEND(bugprone-throwing-static-initialization)

/// Of y ~ 0 + x.
double line_log_likelihood(double slope, double sigma) {
  double sum = 0;
  for (std::size_t i = 0; i < kDoses.size(); ++i) {
    sum -= 0.5 * std::pow((kEffects[i] - slope * kDoses[i]) / sigma, 2) +
           std::log(sigma * std::sqrt(2 * std::numbers::pi));
  }
  return sum;
}

using GivenPriorKernels = OnPlatform;

TEST_P(GivenPriorKernels, EveryDistributionGivesTheQuadratureEvidenceInOwnUnits) {
  const Table table = xy_table(kDoses, kEffects);
  const std::vector<KnownPrior> slopes = real_priors();
  for (std::size_t i = 0; const KnownPrior& of_sigma : positive_priors()) {
    const KnownPrior& of_slope = slopes[i++ % slopes.size()];
    const std::string call =
        fmt::format("gaussian(y ~ 0 + x, priors=c(x={}, sigma={}))", of_slope.code, of_sigma.code);
    SCOPED_TRACE(call);
    const double truth = log_integral(
        [&](double t) {
          const auto joint = [&](double slope) {
            return line_log_likelihood(slope, std::exp(t)) + of_slope.log_density(slope);
          };
          return log_integral(joint, -2, 3, 400) + of_sigma.log_density(std::exp(t)) + t;
        },
        -2, 3, 50);
    const std::optional<std::int64_t> most = slow() ? std::optional(1024) : std::nullopt;
    expect_evidence(fit(context(), make_model(table, call), {.max_samples = most}).log_evidence,
                    truth);
    if (!slow() || i == 1)
      expect_evidence(sweep_calls(context(), table, {call}).models[0].log_evidence, truth);
  }
}

TEST_P(GivenPriorKernels, HaveTheirGradients) {
  if (single()) GTEST_SKIP() << "finite differences need f64";
  const Table table = xy_table(kDoses, {1, 0, 2, 5, 3, 9, 4, 1})
                          .add_text("g", {"a", "b", "c", "a", "b", "c", "a", "b"});
  for (const char* call :
       {"negbin(y ~ x, priors=c(Intercept=logistic(1, 2), x=student_t(3, 0, 1), "
        "phi=half_cauchy(2)))",
        "gaussian(y ~ x + (1 | g), priors=c(x=laplace(1, 1), tau=weibull(2, 1), sigma=gamma(2, "
        "1)))",
        "normal(y, priors=c(mu=cauchy(0, 2)))", "normal(y, priors=c(sigma=log_normal(0, 1)))",
        "regimes(y, k=3, priors=c(mean[2]=cauchy(3, 1), sd[3]=gamma(3, 1), move[1,3]=beta(2, 5), "
        "stay=beta(4, 2)))"}) {
    const Model model = make_model(table, call);
    Numbers z(model.dim());
    for (std::size_t i = 0; i < z.size(); ++i) z[i] = 0.4 - 0.13 * static_cast<double>(i);
    EXPECT_TRUE(check_gradient(context(), model, z).passed) << call;
  }
}

TEST_P(GivenPriorKernels, SetANetworksNoise) {
  if (slow()) GTEST_SKIP() << "training takes too long in a simulator";
  // Eight rows hardly move priors this tight, whose mean is e and whose sd is 5% of that.
  const Table table = xy_table(kDoses, kEffects);
  for (const char* prior : {"log_normal(1, 0.05)", "gamma(400, 147)"}) {
    const Fit result =
        fit(context(),
            make_model(table, fmt::format("mlp(y ~ x, hidden=0, priors=c(sigma={}))", prior)),
            {.max_samples = 1 << 14});
    const Marginal& sigma = marginal_of(result, "sigma");
    EXPECT_NEAR(sigma.mean, std::numbers::e, 0.05 * std::numbers::e) << prior;
    EXPECT_NEAR(sigma.sd, 0.05 * std::numbers::e, 0.02) << prior;
  }
}

INSTANTIATE_TEST_SUITE_P(On, GivenPriorKernels, testing::ValuesIn(platforms()), platform_name);

using GivenPriors = PriorsOnCpu;

TEST_F(GivenPriors, TheInterceptIsAtTheMeansUnlessColumnsAreRaw) {
  const Table table = xy_table(kDoses, kEffects);
  for (const auto& [standardize, origin] : {std::pair("true", 0.6875), {"false", 0.0}}) {
    // Priors this tight fix the parameters, so the evidence is their likelihood.
    const Fit result = fitted(
        table, fmt::format("gaussian(y ~ x, standardize={}, priors=c(Intercept=normal({}, 1e-5), "
                           "x=normal(0.6, 1e-5), sigma=log_normal(0, 1e-5)))",
                           standardize, 0.6 * origin));
    expect_evidence(result.log_evidence, line_log_likelihood(0.6, 1));
  }
}

TEST_F(GivenPriors, TakeNamesAsAFitPrintsThem) {
  const Table table =
      xy_table(kDoses, kEffects).add_text("g", {"a", "b c", "a", "b c", "a", "b c", "a", "a"});
  const Model model =
      make_model(table,
                 "student(y ~ x * g + I(x^2), prior_scale=7, standardize=false, "
                 "priors=c((Intercept)=Normal(1, 2), "
                 "I(x^2)=cauchy(0, 3), \"gb c\"=normal(0, 4), `x:gb c`=normal(0, 5)))");
  std::vector<std::string> priors;
  for (const Parameter& parameter : model.info().parameters) priors.push_back(parameter.prior);
  EXPECT_THAT(priors, testing::ElementsAre("Normal(1, 2)", "Normal(0, 7)", "Normal(0, 4)",
                                           "Cauchy(0, 3)", "Normal(0, 5)", "HalfNormal(7)"));
}

TEST_F(GivenPriors, ReachRegressionsOnArrays) {
  const Numbers counts{1, 0, 2, 5, 3, 9, 4, 1};
  const Model model = make_regression({.likelihood = Likelihood::negbin,
                                       .predictors = kDoses,
                                       .response = counts,
                                       .names = {"x"},
                                       .priors = "c(x=normal(0, 1), phi=exponential(1))"});
  EXPECT_EQ(model.info().call, "negbin(y ~ x, priors=c(x=normal(0, 1), phi=exponential(1)))");
  EXPECT_EQ(fit(context_, model).log_evidence.value,
            fitted(xy_table(kDoses, counts), model.info().call).log_evidence.value);
}

TEST_F(GivenPriors, AreRefusedWithTheirCause) {
  const Table table = xy_table(kDoses, kEffects);
  for (const auto& [call, cause] : std::vector<std::pair<std::string, std::string>>{
           {"gaussian(y ~ x, priors=c(sigm=exponential(1)))", "did you mean 'sigma'?"},
           {"gaussian(y ~ x, priors=c(tau=exponential(1)))", "'tau', which is not an unknown"},
           {"gaussian(y ~ x, priors=c(sigma=normal(0, 1)))", "wrong support"},
           {"gaussian(y ~ x, priors=c(sigma=uniform(0, 9)))", "wrong support"},
           {"gaussian(y ~ x, priors=c(x=gamma(1, 1)))", "wrong support"},
           {"gaussian(y ~ x, priors=c(x=normal(0, 0)))", "sd of normal(0, 0) must be above 0"},
           {"gaussian(y ~ x, priors=c(x=normal(0)))", "as in normal(mean, sd)"},
           {"gaussian(y ~ x, priors=c(x=norml(0, 1)))", "did you mean 'normal'?"},
           {"gaussian(y ~ x, priors=c(x=1))", "expected a distribution"},
           {"gaussian(y ~ x, priors=c(normal(0, 1)))", "each prior has a name"},
           {"gaussian(y ~ x, priors=c(x", "each prior has a name"},
           {"gaussian(y ~ x, priors=normal(0, 1))", "priors is a list"},
           {"gaussian(y ~ x, priors=c(x=normal(0, 1), x=normal(0, 2)))", "given twice"},
           {"gaussian(y ~ x, prior=g, priors=c(x=normal(0, 1)))", "takes no priors"},
           {"volatility(y, priors=c(phi=uniform(0, 2)))", "wrong support"},
           {"normal(y, rate=1, priors=c(sigma=exponential(1)))", "so rate cannot"},
           {"regimes(y, priors=c(sd[3]=exponential(1)))", "not an unknown"},
           {"regimes(y, priors=c(sd[1]=log_normal(5, 0.1), sd[2]=log_normal(0, 0.1)))",
            "do not rise"},
           {"mlp(y ~ x, priors=c(x=normal(0, 1)))", "not an unknown"},
           {"mixture(y, priors=c(mean=normal(0, 1)))", "set them with weight_prior, mean_prior"}}) {
    EXPECT_THAT(error_from([&] { return make_model(table, call); }), HasSubstr(cause)) << call;
  }
}

TEST_F(GivenPriors, NormalMatchesItsClosedForm) {
  const Table table = xy_table(kDoses, kEffects);
  // Weibull(2, s) on sigma is not conjugate, but a regression takes the same priors.
  expect_same_evidence(
      fitted(table, "normal(y, priors=c(mu=cauchy(1, 2), sigma=weibull(2, 3)))").log_evidence,
      fitted(table, "gaussian(y ~ 1, priors=c(Intercept=cauchy(1, 2), sigma=weibull(2, 3)))")
          .log_evidence);
  // Each of these two pins sigma at 2, and leaves mu its conjugate prior.
  expect_evidence(
      fitted(table, "normal(y, priors=c(sigma=log_normal(0.693147, 1e-4)))").log_evidence,
      fitted(table, "normal(y, shape=1e6, rate=4e6)").log_evidence.value);
}

TEST_F(GivenPriors, TightOnesGiveTheSeriesModelsTheirLikelihoods) {
  Simulator draw(1);
  const Numbers y = draw.each(Numbers(60), [&, t = 0](double) mutable {
    return (++t / 15 % 2 == 0 ? 10 : 30) * draw.normal();
  });
  const Table table = Table().add_numbers("y", y);
  const auto expect_near = [](const Fit& tight, const Fit& given) {
    EXPECT_NEAR(tight.log_evidence.value, given.log_evidence.value,
                0.002 + 4 * std::hypot(tight.log_evidence.standard_error,
                                       given.log_evidence.standard_error));
  };
  expect_near(
      fitted(table,
             "regimes(y, priors=c(mean=normal(1, 0.001), sd[1]=log_normal(2.302585, 0.001), "
             "sd[2]=gamma(3e6, 1e5), move[1,2]=beta(1e5, 9e5), stay=beta(8e5, 2e5)))"),
      fitted(table, "regimes(y, means=c(1, 1), sds=c(10, 30), transition=c(0.9, 0.1, 0.2, 0.8))"));
  expect_near(fitted(table,
                     "volatility(y, priors=c(mu=normal(6, 0.001), phi=uniform(0.899, 0.901), "
                     "sigma=gamma(3e5, 1e6)))"),
              fitted(table, "volatility(y, mu=6, phi=0.9, sigma=0.3)"));
}

TEST_F(GivenPriors, RegimesNormaliseSdsThatMayNotRise) {
  // The two spellings are one prior, but only the first is seen to be shared by the states.
  const Table table = xy_table(kDoses, kEffects);
  const Approximation q = Approximation::mean_field(Numbers(6), Numbers(6, 0.1));
  const auto elbo = [&](const char* priors) {
    return estimate(context_, make_model(table, fmt::format("regimes(y, priors=c({}))", priors)), q,
                    {.samples = 64})
        .value;
  };
  EXPECT_NEAR(elbo("sd=exponential(2)"), elbo("sd[1]=exponential(2), sd[2]=gamma(1, 2)"), 1e-4);
}

TEST_F(GivenPriors, BringBackTheFirstReleasesRegimes) {
  const Fit result =
      fitted(read_table(data_file("sp500.csv")),
             "regimes(ret, priors=c(variance=inverse_gamma(1, 0.08982), stay=beta(9, 1)))");
  expect_same_evidence(result.log_evidence,
                       {.value = -3513.610, .standard_error = 0.0028, .pareto_k = {}});
}

using PriorConflicts = PriorsOnCpu;

TEST_F(PriorConflicts, AreNamedWithTheirSize) {
  const Fit result =
      fitted(read_table(data_file("sleepstudy.csv")), "gaussian(Reaction ~ Days, prior_scale=2.5)");
  EXPECT_NEAR(marginal_of(result, "(Intercept)").mean, 34.96, 0.1);
  // Least squares gives 298.5 with a standard error of 3.5, and 298.5 / hypot(2.5, 3.5) is 69.
  EXPECT_THAT(result.warnings.at(0),
              AllOf(HasSubstr("'(Intercept)', Normal(0, 2.5), conflicts"),
                    testing::ContainsRegex("by 6[89]\\.. sds"), HasSubstr("298.5")));
}

TEST_F(PriorConflicts, AreFoundWhereATightPriorWins) {
  const Table table = read_table(data_file("sleepstudy.csv"));
  for (const auto& [call, name] :
       {std::pair("gaussian(Reaction ~ Days, priors=c(Days=normal(-20, 0.1)))", "'Days'"),
        {"gaussian(Reaction ~ Days + (1 | Subject), priors=c(Intercept=normal(0, 1)))",
         "'(Intercept)'"},
        {"gamma(Reaction ~ Days, priors=c(shape=exponential(1)))", "'shape'"},
        {"normal(Reaction, priors=c(mu=normal(100, 1)))", "'mu'"},
        {"normal(Reaction, mean_prior=0, mean_weight=100)", "'mu'"}}) {
    EXPECT_THAT(fitted(table, call).warnings,
                Contains(AllOf(HasSubstr(name), HasSubstr("conflicts"))))
        << call;
  }
}

TEST_F(PriorConflicts, AreNotRaisedByPriorsThatAreRightOrVague) {
  Simulator draw(2);
  for (int repeat = 0; repeat < 40; ++repeat) {
    const Numbers x = draw.normals(20);
    const double slope = 3 + 0.2 * draw.normal();
    const Table table =
        xy_table(x, draw.each(x, [&](double at) { return slope * at + draw.normal(); }));
    const Fit result = fitted(table, "gaussian(y ~ x, prior_scale=1e6, priors=c(x=normal(3, 0.2)))",
                              {.max_samples = 1024});
    EXPECT_THAT(result.warnings, testing::Not(Contains(HasSubstr("conflicts")))) << repeat;
  }
}

}  // namespace
}  // namespace cuelbo::test
