#include "estimate/importance.hpp"

#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "io/table_data.hpp"
#include "support/data.hpp"
#include "support/errors.hpp"

namespace cuelbo::detail {
namespace {

using Values = std::vector<double>;
constexpr double kNoWeight = -std::numeric_limits<double>::infinity();

Values column(const std::string& name, double shift = 0) {
  const Table table = read_table(test::data_file("log_weights.csv"));
  Values values;
  for (const double value : table.data().numbers(name)) values.push_back(value + shift);
  return values;
}

TEST(ImportanceWeights, MatchRsLooPackageAtAnyShift) {
  const auto psis =
      nlohmann::json::parse(std::ifstream(test::data_file("reference_values.json")))["psis"];
  for (const std::string name : {"light", "borderline", "heavy"}) {
    for (const double shift : {0, -5000, 5000}) {
      const Evidence e = summarise_weights(column(name, shift));
      EXPECT_NEAR(e.value - shift, psis[name]["log_mean_weight_raw"], 1e-8);
      EXPECT_NEAR(e.pareto_k.value_or(NAN), psis[name]["khat"], 1e-6);
      EXPECT_NEAR(e.ess, psis[name]["ess"], 1e-3);
      const double raw_ess = psis[name]["ess_raw"];
      EXPECT_NEAR(e.standard_error, std::sqrt((4000 / raw_ess - 1) / 3999), 1e-7);
      EXPECT_EQ(e.reliable, name != "heavy");
    }
  }
}

TEST(ImportanceWeights, ZeroWeightsCountInTheDivisor) {
  const Evidence e = summarise_weights(Values{kNoWeight, kNoWeight, 0, std::log(3)});
  EXPECT_NEAR(e.value, 0, 1e-15);
  EXPECT_NEAR(e.ess, 1.6, 1e-14);
  Values sparse(1000, kNoWeight);
  EXPECT_FALSE(summarise_weights(sparse).reliable);
  for (std::size_t i = 0; i < 20; ++i) sparse[i] = 0.01 * static_cast<double>(i);
  EXPECT_FALSE(summarise_weights(sparse).reliable);
}

TEST(ImportanceWeights, EqualOnesAreReliableWithNoTailToFit) {
  Values equal(1000, -3);
  const Evidence e = summarise_weights(equal);
  EXPECT_EQ(e.value, -3);
  EXPECT_EQ(e.standard_error, 0);
  EXPECT_EQ(e.ess, 1000);
  EXPECT_FALSE(e.pareto_k);
  EXPECT_TRUE(e.reliable);
  for (std::size_t i = 0; i < equal.size(); ++i) equal[i] += 1e-7 / static_cast<double>(i + 1);
  EXPECT_TRUE(summarise_weights(equal).reliable);
}

TEST(ImportanceWeights, NanAndInfinityAreErrors) {
  for (const double bad : {std::nan(""), -kNoWeight}) {
    EXPECT_THAT(test::error_from<Error>([&] { return summarise_weights(Values{0, bad}); }),
                testing::HasSubstr("log weight 2"));
  }
}

}  // namespace
}  // namespace cuelbo::detail
