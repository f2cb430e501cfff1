// Fits at default settings against independently computed values.
#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "support/platforms.hpp"

namespace cuelbo::test {
namespace {

using Json = nlohmann::ordered_json;
using ReferenceFits = OnPlatform;

Model reference_model(const Json& r) {
  const std::string likelihood = r["likelihood"];
  const std::string_view priors = likelihood == "negbin"  ? ", priors=c(phi=exponential(1))"
                                  : likelihood == "gamma" ? ", priors=c(shape=exponential(1))"
                                                          : "";
  return model_of(
      r["data"],
      fmt::format("{}({}, prior_scale={}, standardize={}{}{})",
                  likelihood.substr(0, likelihood.find('-')), r["formula"].get<std::string>(),
                  r["prior_scale"].get<double>(), r["standardize"].get<bool>(),
                  r["trials"].is_null() ? "" : ", trials=" + r["trials"].get<std::string>(),
                  priors));
}

void expect_reference(const Fit& fit, const Json& r) {
  EXPECT_TRUE(fit.converged());
  EXPECT_EQ(fit.warnings, std::vector<std::string>());
  EXPECT_NEAR(fit.elbo.value, r[fmt::format("elbo_{}", name(fit.q.family()))], 0.03);
  const Evidence& e = fit.log_evidence;
  EXPECT_TRUE(e.reliable);
  const double errors = 4 * std::hypot(e.standard_error, r["log_evidence_se"].get<double>());
  EXPECT_NEAR(e.value, r["log_evidence"], std::min(0.02, errors));
  EXPECT_GT(fit.iw_bound.value, fit.elbo.value - 4 * fit.iw_bound.standard_error);
  EXPECT_LT(fit.iw_bound.value, r["log_evidence"].get<double>() + 4 * fit.iw_bound.standard_error);
  ASSERT_EQ(fit.posterior.size(), r["posterior"].size());
  for (const Marginal& m : fit.posterior) {
    const std::array<double, 2> truth = r["posterior"].at(m.name);
    EXPECT_NEAR(m.mean, truth[0], 0.05 * truth[1]) << m.name;
    EXPECT_NEAR(m.sd, truth[1], 0.05 * truth[1]) << m.name;
  }
}

TEST_P(ReferenceFits, EveryRegression) {
  const Json all = Json::parse(std::ifstream(data_file("reference_values.json")))["regressions"];
  ASSERT_EQ(all.size(), 12);
  for (const Json& r : all) {
    SCOPED_TRACE(r["name"].get<std::string>());
    const Model model = reference_model(r);
    if (slow() && model.info().observations.rows > 40) continue;
    expect_reference(fit(context(), model), r);
    if (!slow()) expect_reference(fit(context(), model, {.family = Family::mean_field}), r);
  }
}

INSTANTIATE_TEST_SUITE_P(On, ReferenceFits, testing::ValuesIn(platforms()), platform_name);

TEST(EvidenceIntervals, CoverTheQuadratureValue) {
  Context context({Device::cpu});
  const Model model = model_of(
      "stackloss.csv", "gaussian(stack_loss ~ Air_Flow + Water_Temp + Acid_Conc, prior_scale=10)");
  int covered = 0;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const Evidence e = fit(context, model, {.seed = seed}).log_evidence;
    covered += std::abs(e.value + 66.46443) < 1.96 * e.standard_error ? 1 : 0;
  }
  EXPECT_NEAR(covered, 190, 9);  // three binomial standard deviations
}

}  // namespace
}  // namespace cuelbo::test
