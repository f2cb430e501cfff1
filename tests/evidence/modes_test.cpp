#include "evidence/hard_models.hpp"
#include "support/stored_jobs.hpp"

namespace cuelbo::test {
namespace {

using Method = Evidence::Method;

Table fault_table(const std::string& name) { return read_table(test_file("faults") / name); }

Model parabola() {
  using namespace traced;
  Builder b("parabola");
  const Value t = b.real("t");
  b.prior(t, normal(-1, 2));
  b.observe(data("y", Values{4}), normal(t * t + t / 2, 0.5));
  return b.build();
}

double log_parabola(const Values& t) {
  return log_gauss(t[0], -1, 2) + log_gauss(4, t[0] * t[0] + t[0] / 2, 0.5);
}

TEST(Modes, BothRootsOfAParabolaCountInTheEvidenceAndTheSummary) {
  const double truth = log_integral(log_parabola, {-5}, {5}, 2000);
  const double mean =
      std::exp(log_integral([](const Values& t) { return log_parabola(t) + std::log(t[0] + 6); },
                            {-5}, {5}, 2000) -
               truth) -
      6;
  Context context({.device = Device::cpu});
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    const Fit result = fit(context, parabola(), {.seed = seed});
    expect_reliable(result, truth, Method::modes);
    const Marginal& t = result.posterior.at(0);
    EXPECT_NEAR(t.mean, mean, 4 * t.sd / std::sqrt(result.log_evidence.ess));
    EXPECT_EQ(result.table("modes").rows(), 2);
  }
}

TEST(Modes, ImportanceSamplingAloneSaysThatItMissedOne) {
  Context context({.device = Device::cpu});
  const Fit result = fit(context, make_two_mode_target(2, 30),
                         {.start = Approximation::mean_field(Values{-15, 0}, Values{1, 1}),
                          .method = Method::importance});
  EXPECT_NEAR(result.log_evidence.value, std::log(0.3), 4 * result.log_evidence.standard_error);
  EXPECT_FALSE(result.log_evidence.reliable);
  EXPECT_THAT(codes_of(result), testing::ElementsAre("other_modes"));
}

TEST(Modes, TheTrueFrequencyIsFoundInAComb) {
  using namespace traced;
  const Table table = fault_table("sine.csv");
  Builder b("sine");
  const Value w = b.interval("w", 0, 10);
  b.prior(w, uniform(0, 10));
  b.observe(column(table, "y"), normal(sin(w * column(table, "t")), 0.3));
  Context context({.device = Device::cpu});
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    const Fit result = fit(context, b.build(), {.seed = seed});
    expect_reliable(result, -6.911, result.log_evidence.method);
    EXPECT_NEAR(result.posterior.at(0).mean, 3.0, 0.01);
  }
}

TEST(Modes, AStudentRegressionLeavesItsHighLeverageOutliers) {
  const Model model = make_model(fault_table("leverage.csv"), "student(y ~ x)");
  Context context({.device = Device::cpu});
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    const Evidence e = fit(context, model, {.seed = seed}).log_evidence;
    EXPECT_TRUE(e.reliable);
    // From a grid over the three unknowns, given to two decimals.
    EXPECT_NEAR(e.value, -203.98, 4 * e.standard_error + 0.005);
  }
}

TEST(Modes, ASweepOfStudentRegressionsFindsThemToo) {
  Context context({.device = Device::cpu});
  const Evidence e = sweep(context, {make_model(fault_table("leverage.csv"), "student(y ~ x)")})
                         .models.at(0)
                         .log_evidence;
  EXPECT_NEAR(e.value, -203.98, 4 * e.standard_error + 0.005);
}

TEST(Modes, AMixtureNeedsNoOrderedMeans) {
  using namespace traced;
  const Values y{-3.1, -2.4, -3.6, -2.9, 2.2, 3.3, 2.8, 3.9, 3.0};
  Builder b("mixture");
  const Value means = b.real("mean", 2);
  b.prior(means, normal(0, 5));
  const Value seen = data("y", y);
  b.observe(seen, log_add_exp(normal(means[0], 1).log_density(seen),
                              normal(means[1], 1).log_density(seen)) -
                      std::numbers::ln2);
  const auto log_joint = [&](const Values& m) {
    double total = log_gauss(m[0], 0, 5) + log_gauss(m[1], 0, 5);
    for (const double value : y)
      total +=
          std::log((std::exp(log_gauss(value, m[0], 1)) + std::exp(log_gauss(value, m[1], 1))) / 2);
    return total;
  };
  Context context({.device = Device::cpu});
  expect_reliable(fit(context, b.build()), log_integral(log_joint, {-8, -8}, {8, 8}, 200),
                  Method::modes);
}

TEST(Modes, ACallbackNeedsNoGradient) {
  const Known wells = double_wells(2, false);
  Context context({.device = Device::cpu});
  expect_reliable(fit(context, wells.model), wells.log_evidence, Method::modes);
}

}  // namespace
}  // namespace cuelbo::test
