#include <gmock/gmock.h>

#include <numbers>

#include "support/platforms.hpp"
#include "support/problems.hpp"
#include "support/temp_dir.hpp"

namespace cuelbo::test {
namespace {

using namespace traced;
using testing::ElementsAre;
using testing::HasSubstr;

enum class Form { centred, non_centred, collapsed };

Model hierarchy(const Value& y, const Value& sigma, Form form) {
  Builder b("schools");
  const Value mu = b.real("mu");
  const Value tau = b.positive("tau");
  b.prior(mu, normal(0, 5));
  b.prior(tau, half_cauchy(5));
  if (form == Form::collapsed) {
    b.observe(y, normal(mu, sqrt(square(tau) + square(sigma))));
    return b.build();
  }
  const bool centred = form == Form::centred;
  const Value effects = b.real(centred ? "theta" : "eta", y.size());
  b.prior(effects, centred ? normal(mu, tau) : normal(0, 1));
  b.observe(y, normal(centred ? effects : mu + tau * effects, sigma));
  return b.build();
}

void expect_evidence(const Fit& fit, double truth) {
  EXPECT_NEAR(fit.log_evidence.value, truth, 4 * fit.log_evidence.standard_error + 1e-4)
      << fit.model.call;
  EXPECT_LT(fit.log_evidence.standard_error, 0.006) << fit.model.call;
  EXPECT_TRUE(fit.converged());
}

TEST(TracedFit, EightSchools) {
  const std::string path = environment("CUELBO_EIGHT_SCHOOLS");
  if (path.empty()) GTEST_SKIP() << "CUELBO_EIGHT_SCHOOLS names no copy of Rubin's table";
  const Table table = read_table(path);
  Context context({Device::cpu});
  for (const auto& [form, elbo] : {std::pair{Form::centred, -33.4041},
                                   {Form::non_centred, -31.5973},
                                   {Form::collapsed, -31.3984}}) {
    const Fit f = fit(context, hierarchy(column(table, "y"), column(table, "sigma"), form),
                      {Family::mean_field});
    EXPECT_NEAR(f.elbo.value, elbo, 0.03);
    std::cout << "ELBO " << f.elbo.value << ", log evidence " << f.log_evidence.value << " ("
              << f.log_evidence.standard_error
              << (f.log_evidence.reliable ? ")\n" : ", unreliable)\n");
    if (form == Form::centred) {
      // No normal or t covers the funnel's neck.
      EXPECT_TRUE(!f.log_evidence.reliable || std::abs(f.log_evidence.value + 31.311347) < 0.03);
      continue;
    }
    expect_evidence(f, -31.311347);
    EXPECT_NEAR(f.posterior[0].mean, 4.3968, 0.05);
    EXPECT_NEAR(f.posterior[1].mean, 3.5977, 0.05);
  }
}

class TracedFitOn : public OnPlatform {};

TEST_P(TracedFitOn, AHierarchyMatchesQuadrature) {
  const Values y{9, -6, 2, 14};
  const auto log_normal = [](double x, double variance) {
    return -0.5 * (x * x / variance + std::log(2 * std::numbers::pi * variance));
  };
  const auto log_joint = [&](const Values& z) {
    const double tau = std::exp(z[1]);
    double sum =
        log_normal(z[0], 25) + std::log(2 * tau / (5 * std::numbers::pi * (1 + tau * tau / 25)));
    for (const double own : y) sum += log_normal(own - z[0], 64 + tau * tau);
    return sum;
  };
  const double truth = log_integral(log_joint, {-40, -20}, {40, 10}, 400);
  FitOptions options;
  if (slow()) options = {.k = 4, .target_error = 0.1, .max_samples = 2048};
  const Fit f = fit(
      context(), hierarchy(data("y", y), 8, slow() ? Form::collapsed : Form::non_centred), options);
  EXPECT_NEAR(f.log_evidence.value, truth, 4 * f.log_evidence.standard_error);
  EXPECT_LT(f.log_evidence.standard_error, slow() ? 0.05 : 0.005);
}

INSTANTIATE_TEST_SUITE_P(On, TracedFitOn, testing::ValuesIn(platforms()), platform_name);

TEST(TracedFit, APositiveUnknownBringsItsJacobian) {
  Builder b;
  b.prior(b.positive("sigma"), half_normal(1));
  Context context({Device::cpu});
  const Estimate e =
      estimate(context, b.build(), Approximation::mean_field(Values{-0.5}, Values{0.5}));
  EXPECT_NEAR(e.value, -0.303265, 4 * e.standard_error);
}

// With no data the evidence is 0, and the posterior is the prior.
TEST(TracedFit, EveryConstraintKeepsThePriorNormalised) {
  Builder b;
  b.prior(b.interval("u", -1, 3), uniform(-1, 3));
  b.prior(b.interval("p", 0, 1), beta(2, 6));
  const Value w = b.simplex("w", 3);
  b.prior(w, dirichlet(data("alpha", Values{2, 3, 5})));
  b.prior(b.ordered("cut", 3), normal(0, 1));
  b.report("rest", 1 - w[0]);
  Context context({Device::cpu});
  const Model model = b.build();
  EXPECT_EQ(model.dim(), 7);
  EXPECT_THAT(model.reported(),
              ElementsAre("u", "p", "w[1]", "w[2]", "w[3]", "cut[1]", "cut[2]", "cut[3]", "rest"));
  const Fit f = fit(context, model);
  expect_evidence(f, 0);
  const double extreme = 1.5 / std::sqrt(std::numbers::pi);
  const Values means{1, 0.25, 0.2, 0.3, 0.5, -extreme, 0, extreme, 0.8};
  for (std::size_t i = 0; i < means.size(); ++i) {
    EXPECT_NEAR(f.posterior[i].mean, means[i],
                4 * f.posterior[i].sd / std::sqrt(f.log_evidence.ess))
        << f.posterior[i].name;
  }
  EXPECT_NEAR(f.posterior[0].sd, 4 / std::sqrt(12), 0.02);
  const Values draw = model.constrain(f.q.draw(1));
  EXPECT_NEAR(draw[2] + draw[3] + draw[4], 1, 1e-14);
  EXPECT_LT(draw[5], draw[6]);
}

// y ~ N(theta, 1) and theta ~ N(centre, spread^2), whose marginal likelihood has a closed maximum.
TEST(TracedFit, VariationalEmFindsTheMarginalMaximum) {
  const Values y{1003, 998, 1001.5, 995, 1000.5, 1002};
  Builder b;
  const Value centre = b.tuned("centre", {900});
  const Value deviation = b.real("deviation", y.size());
  b.prior(deviation, normal(0, b.tuned_positive("spread", {1})));
  b.observe(data("y", y), normal(centre + deviation, 1));
  const double variance = 44.5 / 6;
  Context context({Device::cpu});
  for (const FitOptions& options :
       {FitOptions{}, {.family = Family::mean_field}, {.bound = Bound::importance_weighted(4)}}) {
    const Fit f = fit(context, b.build(), options);
    EXPECT_NEAR(f.tuned[0], 1000, 0.05);
    EXPECT_NEAR(f.tuned[1], std::sqrt(variance - 1), 0.05);
    EXPECT_NEAR(f.log_evidence.value, -3 * (std::log(2 * std::numbers::pi * variance) + 1), 0.01);
    EXPECT_THAT(f.warnings, testing::Contains(HasSubstr("optimised, not integrated")));
    const TempDir folder;
    save_fit(f, folder.path() / "fit");
    EXPECT_EQ(to_json(load_fit(folder.path() / "fit")), to_json(f));
  }
}

TEST(TracedFit, ComparesWithABuiltInModelOfTheSameData) {
  const Table pima = read_table(data_file("pima.csv"));
  EXPECT_THAT(levels(pima, "type"), ElementsAre("No", "Yes"));
  std::vector<Value> columns{1};
  for (const char* name : {"npreg", "glu", "bmi", "ped"}) {
    const Value centred = column(pima, name) - sum(column(pima, name)) / 532;
    columns.push_back(centred / sqrt(dot(centred, centred) / 531));
  }
  Builder b;
  const Value slopes = b.real("slopes", 5);
  b.prior(slopes, normal(0, 10));
  b.observe(column(pima, "type"), bernoulli(inv_logit(product(columns, slopes))));
  Context context({Device::cpu});
  const Comparison c = compare(context, {b.build(), make_model(pima, kPimaLarge)});
  expect_evidence(c.models[0].fit, kPimaSmallEvidence);
  EXPECT_NEAR(c.models[0].probability, 0.9324, 0.002);

  const Fit batched = fit(context, b.build(), {.batch_rows = 100});
  EXPECT_NEAR(batched.elbo.value, -257.2371, 0.05);
  const VarianceReport report =
      variance(context, b.build(), batched.q,
               {.ks = {1}, .samplings = {Sampling::iid}, .samples = 64, .repeats = 8});
  EXPECT_EQ(report.rows.size(), 5);
}

// Changing the data's units shifts the evidence by the Jacobian alone.
TEST(TracedFit, AColdStartReachesDataOfAnyScale) {
  Context context({Device::cpu});
  const auto evidence = [&](double unit) {
    Builder b;
    const Value mu = b.real("mu");
    const Value sd = b.positive("sd");
    b.prior(mu, normal(0, 100 * unit));
    b.prior(sd, half_normal(10 * unit));
    b.observe(unit * data("y", Values{4.1, 5.2, 6.7, 3.8, 9, 5.5, 4.4, 6.1}), normal(mu, sd));
    const Fit f = fit(context, b.build(), {.target_error = 0.01});
    EXPECT_TRUE(f.converged()) << unit;
    return f.log_evidence.value + 8 * std::log(unit);
  };
  for (const double unit : {1e-8, 1e-4, 1e4, 1e8})
    EXPECT_NEAR(evidence(unit), evidence(1), 4 * std::hypot(0.01, 0.01)) << unit;
}

TEST(TracedFit, ATunedParameterClimbsALongRidge) {
  Builder b;
  const Value u = b.real("u");
  b.prior(u, normal(b.tuned("mu", {0}), 1));
  b.observe(data("y", Values{1000}), normal(u, 300));
  Context context({Device::cpu});
  EXPECT_NEAR(fit(context, b.build()).tuned[0], 1000, 1);
}

TEST(TracedFit, AFaultInTheFarTailsCostsOnlyTheVerdict) {
  Builder b;
  const Value x = b.real("x");
  b.prior(x, normal(0, 1));
  b.prior(0 * sqrt(x + 5.5));
  b.report("log x", log(x));
  Context context({Device::cpu});
  const Fit f = fit(context, b.build(), {.target_error = 5e-5});
  EXPECT_NEAR(f.log_evidence.value, 0, 4 * f.log_evidence.standard_error);
  EXPECT_FALSE(f.log_evidence.reliable);
  EXPECT_THAT(f.warnings, ElementsAre(HasSubstr("log x is left out"), HasSubstr("is NaN at draw")));
  EXPECT_EQ(f.posterior.size(), 1);
}

TEST(TracedFit, EndsOfARangeStayFinite) {
  Builder b;
  const Value p = b.interval("p", 0, 1, 2);
  const Value rate = b.positive("rate");
  b.prior(p[0], beta(0.5, 0.5));
  b.prior(p[1], beta(2, 2));
  b.prior(rate, exponential(1));
  b.observe(data("y", Values{0.1, 1}), normal(sqrt(rate * data("t", Values{0, 1})), 1));
  Context context({Device::cpu, Precision::f32});
  const Estimate e =
      estimate(context, b.build(), Approximation::mean_field(Values{60, 0, 0}, Values{1, 1, 1}));
  EXPECT_NEAR(e.gradient[0], -0.5, 1e-6);
}

// Past 200 unknowns there is no full-rank fit to lend its scales.
TEST(TracedFit, ManyUnknownsOfVeryDifferentScales) {
  Values sd;
  for (int i = 0; i < 250; ++i) sd.push_back(std::pow(10, i % 7 - 3));
  Builder b;
  b.prior(b.real("z", sd.size()), normal(5, data("sd", sd)));
  Context context({Device::cpu});
  const Fit f = fit(context, b.build(), {.target_error = 0.02});
  EXPECT_NEAR(f.elbo.value, 0, 0.02);
  EXPECT_NEAR(f.log_evidence.value, 0, 4 * f.log_evidence.standard_error);
}

}  // namespace
}  // namespace cuelbo::test
