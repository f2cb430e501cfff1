#include "infer/common/posterior.hpp"

#include <set>

#include "core/findings.hpp"
#include "evidence/hard_models.hpp"
#include "support/data.hpp"
#include "support/temp_dir.hpp"

namespace cuelbo::test {
namespace {

using detail::as_vector;
using detail::Vector;

/// Standard normal draws, weighted toward Normal(1, 1).
TEST(Posterior, ThinnedDrawsStandForAllOfThem) {
  std::mt19937 engine(1);
  detail::Posterior posterior({"x"}, Vector::Constant(1, 10), Vector::Constant(1, 2), 0);
  for (const std::size_t count : {1, 999, 30'000, 12'345}) {
    Values z(count);
    for (double& value : z) value = std::normal_distribution()(engine);
    posterior.add(detail::as_columns(z, 1), z);
  }
  const Marginal all = posterior.marginals().at(0);
  EXPECT_NEAR(all.mean, 12, 4 * 2 * std::sqrt(2 * std::numbers::e / 43'345));

  const detail::WeightedSample sample = posterior.sample();
  const Vector weights = as_vector(sample.weights);
  EXPECT_THAT(weights.size(), testing::AllOf(testing::Gt(1024), testing::Le(2048)));
  EXPECT_NEAR(weights.sum(), 1, 1e-12);
  const double error = all.sd * weights.norm();
  EXPECT_NEAR(weights.dot(as_vector(sample.values)), all.mean, 4 * error);
  EXPECT_NEAR(sample.resample(101)(0, 50), 12, 4 * 1.26 * error);  // the median
}

TEST(Posterior, ItsDrawsAgreeWithAFitsSummaryAndAreSavedWithIt) {
  Context context({.device = Device::cpu});
  const Fit result = fit(context, model_of("leuk.csv", "gamma(time ~ ag)"));
  const TempDir folder;
  save_fit(result, folder.path() / "fit.json");
  const detail::WeightedSample sample = *load_fit(folder.path() / "fit.json").sample;
  EXPECT_EQ(sample.values, result.sample->values);
  const Vector weights = as_vector(sample.weights);
  const Vector means = detail::as_columns(sample.values, 3) * weights;
  for (Eigen::Index i = 0; const Marginal& m : result.posterior)
    EXPECT_NEAR(means[i++], m.mean, 4 * m.sd * weights.norm()) << m.name;
}

TEST(Findings, EachEffectReachesItsFiguresAlone) {
  using detail::Effect;
  const auto allowed = [](Effect effect) {
    const detail::Doubt doubt{
        .code = "code", .effect = effect, .message = "{name} is {x:.1f}", .advice = "Mend it"};
    detail::Findings findings;
    findings.add(doubt, {{"name", "{x}"}, {"x", 2}});
    const detail::Verdict v = findings.judge();
    EXPECT_THAT(v.warnings.at(0),
                testing::AllOf(testing::StartsWith("{x} is 2.0"), testing::EndsWith(". Mend it.")));
    return std::array{v.elbo, v.other_bounds, v.evidence, !v.bound_only};
  };
  EXPECT_THAT(allowed(Effect::none), testing::ElementsAre(true, true, true, true));
  EXPECT_THAT(allowed(Effect::elbo), testing::ElementsAre(false, true, true, true));
  EXPECT_THAT(allowed(Effect::evidence), testing::ElementsAre(true, true, false, true));
  EXPECT_THAT(allowed(Effect::bound_only), testing::ElementsAre(true, true, false, false));
  EXPECT_THAT(allowed(Effect::every_figure), testing::ElementsAre(false, false, false, true));
}

TEST(Random, AStreamDependsOnItsAddressAlone) {
  using detail::Purpose;
  using detail::Random;
  const auto words = [](Random random) { return std::array{random(), random(), random()}; };
  EXPECT_EQ(words({1, Purpose::start, 2}), words({1, Purpose::start, 2}));
  std::set<std::uint64_t> all;
  for (const Random& random : {Random(1, Purpose::start, 2), Random(2, Purpose::start, 2),
                               Random(1, Purpose::chain, 2), Random(1, Purpose::start, 3)})
    for (const std::uint64_t word : words(random)) all.insert(word);
  EXPECT_EQ(all.size(), 12);
}

}  // namespace
}  // namespace cuelbo::test
