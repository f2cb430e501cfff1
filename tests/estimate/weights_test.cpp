#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "data/table_data.hpp"
#include "support/errors.hpp"
#include "support/platforms.hpp"
#include "support/problems.hpp"

namespace cuelbo::test {
namespace {

using testing::HasSubstr;
constexpr double kNoWeight = -std::numeric_limits<double>::infinity();

class LogWeights : public OnPlatform {
 protected:
  WeightsSummary reduce(const Values& log_weights, std::int64_t k = 0) {
    return cuelbo::weights(context(), log_weights, {k});
  }
};

TEST_P(LogWeights, MatchRsLooPackageAtAnyShift) {
  const Table table = read_table(data_file("log_weights.csv"));
  const auto psis =
      nlohmann::json::parse(std::ifstream(data_file("reference_values.json")))["psis"];
  for (const std::string name : {"light", "borderline", "heavy"}) {
    for (const double shift : {0, -5000, 5000}) {
      Values shifted = table.data().numbers(name);
      for (double& l : shifted) l += shift;
      const Evidence e = reduce(shifted).log_evidence;
      EXPECT_NEAR(e.value - shift, psis[name]["log_mean_weight_raw"], 1e-8);
      EXPECT_NEAR(e.pareto_k.value_or(NAN), psis[name]["khat"], 1e-6);
      EXPECT_NEAR(e.ess, psis[name]["ess"], 1e-3);
      const double raw_ess = psis[name]["ess_raw"];
      // Neither of the others has a variance, so their errors are widened as far as they can be.
      EXPECT_NEAR(e.standard_error / (name == "light" ? 1 : 10),
                  std::sqrt((4000 / raw_ess - 1) / 3999), 1e-7);
      EXPECT_EQ(e.reliable, name == "light");
    }
  }
}

// Only the runs that hold the largest weights are looked at for the tail, wherever they lie.
TEST_P(LogWeights, DiagnosticsDoNotDependOnOrderOrCount) {
  for (const std::size_t count : {1, 2, 17, 26, 1001, slow() ? 5003 : 300'007}) {
    Values l = Approximation::mean_field(1).draw(count, count);
    const WeightsSummary shuffled = reduce(l, 1);
    EXPECT_NEAR(shuffled.log_evidence.value,
                plain_bound(l, Bound::importance_weighted(std::ssize(l))), 1e-11);
    EXPECT_NEAR(shuffled.elbo.value, plain_bound(l, Bound::elbo()), 1e-12);
    std::ranges::sort(l);
    const WeightsSummary sorted = reduce(l);
    EXPECT_EQ(sorted.log_evidence.pareto_k, shuffled.log_evidence.pareto_k);
    // Sorted weights are as correlated as any can be.
    EXPECT_NEAR(sorted.log_evidence.ess * sorted.autocorrelation_time, shuffled.log_evidence.ess,
                1e-9 * shuffled.log_evidence.ess);
    EXPECT_FALSE(sorted.log_evidence.reliable);
  }
}

TEST_P(LogWeights, GiveBothBounds) {
  const WeightsSummary s = reduce({0, std::log(3), std::log(5), std::log(3)}, 2);
  EXPECT_NEAR(s.elbo.value, std::log(45) / 4, 1e-15);
  EXPECT_NEAR(s.iw_bound.value, std::log(8) / 2, 1e-15);
  EXPECT_NEAR(s.iw_bound.standard_error, std::log(2) / 2, 1e-15);
  EXPECT_THAT(error_from([&] { return reduce({0, 1, 2}, 2); }),
              HasSubstr("not a multiple of k = 2"));
}

// Multiplying across the rows first would give log 3, which is another bound.
TEST_P(LogWeights, OfRowsWithTheirOwnLatentsAreBoundedRowByRow) {
  EXPECT_NEAR(2 * reduce({0, std::log(3), std::log(3), 0}, 2).iw_bound.value, 1.386294, 1e-6);
}

TEST_P(LogWeights, GiveTheBoundAlone) {
  const auto bound = [&](const Values& l, std::int64_t k) {
    return weights_bound(context(), l, {k});
  };
  const Values l = Approximation::mean_field(1).draw(3000);
  EXPECT_NEAR(bound(l, 3000).value, plain_bound(l, Bound::importance_weighted(3000)), 1e-13);
  EXPECT_EQ(bound(l, 100).standard_error, reduce(l, 100).iw_bound.standard_error);
  EXPECT_NEAR(bound({kNoWeight, std::log(2)}, 2).value, 0, 1e-15);
  EXPECT_EQ(bound({kNoWeight, kNoWeight, 0, 0}, 2).value, kNoWeight);
  for (const double bad : {std::nan(""), -kNoWeight}) {
    for (const std::int64_t k : {0, 1, 100}) {
      // At k = 0 the last weight is in no group.
      for (const std::size_t position : {0, 71, 99}) {
        Values spoiled(100);
        spoiled[position] = bad;
        EXPECT_THAT(error_from([&] { return bound(spoiled, k); }),
                    HasSubstr("log weight " + std::to_string(position + 1) + " is"));
      }
    }
  }
}

TEST_P(LogWeights, OfZeroCountInTheDivisor) {
  const WeightsSummary s = reduce({kNoWeight, kNoWeight, 0, std::log(3)}, 4);
  EXPECT_NEAR(s.log_evidence.value, 0, 1e-15);
  EXPECT_NEAR(s.log_evidence.ess, 1.6, 1e-14);
  EXPECT_NEAR(s.iw_bound.value, 0, 1e-15);
  EXPECT_EQ(s.elbo.value, kNoWeight);
  EXPECT_EQ(s.zero_weights, 2);
  EXPECT_THAT(s.warnings.at(0), HasSubstr("the ELBO is minus infinity"));
  EXPECT_EQ(s.findings.at(0).code, "no_density");
  Values sparse(1000, kNoWeight);
  EXPECT_EQ(reduce(sparse).log_evidence.value, kNoWeight);
  EXPECT_FALSE(reduce(sparse).log_evidence.reliable);
  for (std::size_t i = 0; i < 20; ++i) sparse[i] = 0.01 * static_cast<double>(i);
  EXPECT_FALSE(reduce(sparse).log_evidence.reliable);
  EXPECT_EQ(reduce(sparse).iw_bound.value, kNoWeight);
}

TEST_P(LogWeights, ThatAreEqualAreReliableWithNoTailToFit) {
  Values equal(1000, -3);
  const Evidence e = reduce(equal).log_evidence;
  EXPECT_EQ(e.value, -3);
  EXPECT_EQ(e.standard_error, 0);
  EXPECT_EQ(e.ess, 1000);
  EXPECT_FALSE(e.pareto_k);
  EXPECT_TRUE(e.reliable);
  for (std::size_t i = 0; i < equal.size(); ++i) equal[i] += 1e-7 / static_cast<double>(i + 1);
  EXPECT_TRUE(reduce(equal).log_evidence.reliable);
}

TEST_P(LogWeights, ThatAreNanOrPlusInfinityAreRefused) {
  for (const double bad : {std::nan(""), -kNoWeight}) {
    Values l(100);
    l[71] = bad;
    EXPECT_THAT(error_from([&] { return reduce(l); }), HasSubstr("log weight 72 is"));
  }
  EXPECT_THAT(error_from([&] { return reduce({}); }), HasSubstr("no log weights"));
}

// Log weights are double in either precision.
INSTANTIATE_TEST_SUITE_P(On, LogWeights,
                         testing::Values(Platform{Device::cpu, Precision::f32},
                                         Platform{Device::cuda, Precision::f64}),
                         platform_name);

}  // namespace
}  // namespace cuelbo::test
