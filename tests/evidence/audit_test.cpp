// Mass and faults that a method's own weights cannot show.
#include "evidence/hard_models.hpp"
#include "support/stored_jobs.hpp"

namespace cuelbo::test {
namespace {

void expect_right_or_doubted(const Fit& result, double truth) {
  const Evidence& e = result.log_evidence;
  EXPECT_TRUE(!e.reliable || std::abs(e.value - truth) < 4 * e.standard_error + 1e-3)
      << name(e.method) << " is off by " << e.value - truth;
}

TEST(Audit, ASpikeCountsBesideItsSlab) {
  Context context({.device = Device::cpu});
  for (const std::size_t dim : {5, 12}) {
    for (const double share : {0.05, 0.5, 0.999}) {
      SCOPED_TRACE(share);
      expect_reliable(fit(context, bumps(dim, {{1 - share, 0, 1}, {share, 0, 0.01}})), 0,
                      Evidence::Method::modes);
    }
  }
}

TEST(Audit, NoMethodMayDropAKnownMode) {
  using enum Evidence::Method;
  Context context({.device = Device::cpu});
  for (const Model& model :
       {bumps(4, {{0.5, 0, 1}, {0.5, 0, 0.01}}), bumps(4, {{0.5, 0, 1}, {0.5, 20, 1}})}) {
    for (const Evidence::Method method : {importance, modes, annealing})
      expect_right_or_doubted(fit(context, model, {.method = method, .max_evaluations = 1'000'000}),
                              0);
  }
  // Each is a normal given any one unknown, and they have too many for the mixture.
  for (const std::size_t dim : {66, 300}) {
    expect_right_or_doubted(
        fit(context, bumps(dim, {{0.5, 0, 1}, {0.5, 20, 1}}), {.max_evaluations = 100'000}), 0);
  }
}

TEST(Audit, NotANumberAtAFarModeIsAFault) {
  const Model model = bumps(2, {{0.5, 0, 1}, {0.5, 40, 1}}, [](const double* z, double value) {
    return std::abs(z[0] - 40) < 2 && z[1] > 0.5 ? std::nan("") : value;
  });
  Context context({.device = Device::cpu});
  const Fit result = fit(context, model);
  EXPECT_FALSE(result.log_evidence.reliable);
  EXPECT_THAT(codes_of(result), testing::Contains("failed_draws"));
}

TEST(Audit, EffectsThatCannotBeApproximatedAreNotCountedAsNothing) {
  const Model model = bumps(4, {{1, 0, 1}}, [](const double* z, double value) {
    return z[1] > z[0] - 1 ? value : -std::numeric_limits<double>::infinity();
  });
  Context context({.device = Device::cpu});
  EXPECT_THAT([&] { fit(context, model, {.method = Evidence::Method::structured}); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr("does not apply")));
  expect_reliable(fit(context, model), std::log(std::erfc(-0.5) / 2), Evidence::Method::importance);
}

TEST(Ladder, ABoundAloneStillHasASummary) {
  const Table table = read_table(std::filesystem::path(CUELBO_DATA_DIR) / "mcycle.csv");
  Context context({.device = Device::cpu});
  for (const char* call : {"gaussian(accel ~ times)", "gp(accel ~ times)"}) {
    const Model model = make_model(table, call);
    const Fit whole = fit(context, model);
    const Fit bounded = fit(context, model, {.method = Evidence::Method::bound});
    EXPECT_TRUE(bounded.log_evidence.lower_bound);
    EXPECT_THAT(codes_of(bounded), testing::Contains("no_estimate"));
    EXPECT_EQ(bounded.elbo.value, whole.elbo.value);
    const Marginal& first = whole.posterior.at(0);
    EXPECT_NEAR(bounded.posterior.at(0).mean, first.mean, 0.1 * first.sd);
  }
}

}  // namespace
}  // namespace cuelbo::test
