#include <gmock/gmock.h>

#include "support/data.hpp"
#include "support/errors.hpp"

namespace cuelbo::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Comparison compare_on_cpu(const std::vector<Model>& models) {
  Context context({Device::cpu});
  return compare(context, models);
}

TEST(Compare, RanksAndSaysWhatIsTooCloseToCall) {
  const Comparison c = compare_on_cpu(
      make_models(read_table(data_file("pima.csv")), {kPimaLarge, kPimaSmall, kPimaSmall}));
  const double odds = std::exp(kPimaLargeEvidence - kPimaSmallEvidence);
  EXPECT_TRUE(c.reliable);
  EXPECT_EQ(c.models[0].rank, 3);
  EXPECT_NEAR(c.models[0].probability, odds / (2 + odds), 4 * c.models[0].probability_error);
  EXPECT_LT(c.models[0].probability_error, 1e-4);
  EXPECT_NEAR(c.models[0].log_bayes_factor, std::log(odds), 4 * c.models[0].log_bayes_factor_error);
  EXPECT_THAT(c.models[0].too_close_to, IsEmpty());
  EXPECT_THAT(c.models[1].too_close_to, ElementsAre(2));
}

TEST(Compare, RefusesOtherObservations) {
  Table table;
  table.add_numbers("y", {1, 2, 2, 4, 7, 3}).add_numbers("w", {2, 1, 2, 4, 7, 3});
  table.add_numbers("a", {1, NAN, 3, 5, 4, 9}).add_numbers("b", {1, 4, NAN, 2, 6, 3});
  const auto refusal = [&](const char* first, const char* second) {
    return error_from([&] {
      return compare_on_cpu({make_model(table, first, {true}), make_model(table, second, {true})});
    });
  };
  EXPECT_THAT(refusal("poisson(y ~ 1)", "poisson(w ~ 1)"), HasSubstr("another response"));
  EXPECT_THAT(refusal("gaussian(y ~ 1)", "gaussian(log(y) ~ 1)"), HasSubstr("of log(y)"));
  EXPECT_THAT(refusal("poisson(y ~ 1)", "poisson(y ~ a)"), HasSubstr("6 rows and the other 5"));
  EXPECT_THAT(refusal("poisson(y ~ a)", "poisson(y ~ b)"), HasSubstr("other rows"));
  EXPECT_THAT(refusal("poisson(y ~ 1)", "gaussian(y ~ 1)"), HasSubstr("a density"));

  const Comparison together = compare_on_cpu(
      make_models(table, {"poisson(y ~ a)", "negbin(y ~ b)"}, {.drop_missing = true}));
  for (const ComparedModel& m : together.models)
    EXPECT_EQ(m.fit.model.observations.dropped_rows, 2);
}

}  // namespace
}  // namespace cuelbo::test
