// A looser target error may save draws, but never changes a doubt into "reliable".
#include <gtest/gtest.h>

#include "support/data.hpp"

namespace cuelbo::test {
namespace {

/// Made-up effects whose sd may be near 0, so that the posterior is a funnel.
Model centred_hierarchy() {
  traced::Builder b("centred");
  const traced::Value mu = b.real("mu");
  const traced::Value tau = b.positive("tau");
  const traced::Value theta = b.real("theta", 8);
  b.prior(mu, traced::normal(0, 5));
  b.prior(tau, traced::half_cauchy(5));
  b.prior(theta, traced::normal(mu, tau));
  b.observe(traced::data("y", std::vector<double>{25, 9, -4, 6, 0, 2, 17, 13}),
            traced::normal(theta, 12));
  return b.build();
}

TEST(LooseTarget, LeavesAFunnelsEvidenceAsItIs) {
  Context context({Device::cpu});
  const Model model = centred_hierarchy();
  for (std::uint64_t seed = 0; seed < 3; ++seed) {
    const auto evidence = [&](double target) {
      return fit(context, model,
                 {.seed = seed,
                  .target_error = target,
                  .max_samples = 1 << 17,
                  .method = Evidence::Method::importance})
          .log_evidence;
    };
    const Evidence strict = evidence(FitOptions().target_error);
    const Evidence loose = evidence(0.05);
    EXPECT_EQ(loose.samples, strict.samples);
    EXPECT_EQ(loose.reliable, strict.reliable);
    const Evidence climbed = fit(context, model, {.seed = seed, .target_error = 0.05}).log_evidence;
    const Evidence sharp = fit(context, model, {.seed = seed + 10}).log_evidence;
    EXPECT_TRUE(climbed.reliable);
    EXPECT_NEAR(climbed.value, sharp.value,
                4 * std::hypot(climbed.standard_error, sharp.standard_error));
  }
}

TEST(LooseTarget, StillSavesDrawsWhereTheWeightsAreEven) {
  Context context({Device::cpu});
  const Model model = make_banana_target(2, 0.1);
  const Evidence loose = fit(context, model, {.target_error = 0.05}).log_evidence;
  EXPECT_LE(loose.samples, 1 << 15);
  EXPECT_TRUE(loose.reliable);
  EXPECT_NEAR(loose.value, 0, 4 * loose.standard_error);
}

}  // namespace
}  // namespace cuelbo::test
