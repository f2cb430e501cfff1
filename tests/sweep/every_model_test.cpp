// Sweeps of the models that need full fits.
#include <gmock/gmock.h>

#include "support/data.hpp"
#include "support/errors.hpp"

namespace cuelbo::test {
namespace {

using testing::HasSubstr;

class EveryModel : public testing::Test {
 protected:
  /// Each call, as the sweep wrote it, must be the model that it scored.
  void expect_own_fits(const Table& table, const Sweep& swept) {
    EXPECT_TRUE(swept.reliable);
    for (const SweptModel& own : swept.models) {
      const Fit alone = fit(context_, make_model(table, own.call), {.target_error = kRough});
      EXPECT_NEAR(
          own.log_evidence.value, alone.log_evidence.value,
          4 * std::hypot(own.log_evidence.standard_error, alone.log_evidence.standard_error) + 1e-9)
          << own.call;
      ASSERT_EQ(own.posterior.size(), alone.posterior.size()) << own.call;
      EXPECT_EQ(own.posterior.back().name, alone.posterior.back().name);
    }
  }

  static constexpr double kRough = 0.02;
  Context context_{{Device::cpu}};
  Table sleep_ = read_table(data_file("sleepstudy.csv"));
  Table quine_ = read_table(data_file("quine.csv"));
};

TEST_F(EveryModel, SubsetsKeepTheirGroupsOptionsAndPriors) {
  for (const auto& [call, kept] : std::vector<std::pair<std::string, std::string>>{
           {"poisson(Days ~ Sex + (1 | Age), nodes=9)", "(1 | Age), nodes=9"},
           {"gaussian(Days ~ Eth + (Sex || Age/Lrn), priors=c(EthN=normal(0, 2), "
            "sigma=exponential(0.1)))",
            "(Sex || Age) + (Sex || Age:Lrn), priors=c("},
           {"negbin(Days ~ Eth, zero_inflated=true)", "zero_inflated=true"},
           {"student(Days ~ Eth, df=3, weights=Days + 1)", "weights=Days + 1, df=3"},
           {"multinomial(Age ~ s(Days, k=3), ref=F2)", "relevel(Age"},
           {"ordinal(Age ~ Lrn, levels=c(F0, F1, F2, F3))", "ordinal(ordered(Age"}}) {
    const Sweep swept = sweep_subsets(context_, quine_, {call}, {.target_error = kRough});
    ASSERT_EQ(swept.models.size(), 2) << call;
    for (const SweptModel& own : swept.models) EXPECT_THAT(own.call, HasSubstr(kept));
    expect_own_fits(quine_, swept);
  }
}

TEST_F(EveryModel, ASmoothEntersWholeAndIsWrittenSo) {
  const Table crashes = read_table(data_file("mcycle.csv"));
  const std::string call = "gaussian(accel ~ s(times, k = 12))";
  const Evidence alone = fit(context_, make_model(crashes, call)).log_evidence;
  const Sweep subsets = sweep_subsets(context_, crashes, {call});
  ASSERT_EQ(subsets.models.size(), 2);
  EXPECT_EQ(subsets.models[1].call, "gaussian(accel ~ 1)");
  expect_own_fits(crashes, subsets);
  for (const Sweep& swept : {subsets, sweep_repeats(context_, crashes, {call, {"accel"}})}) {
    const Evidence& e = swept.models[0].log_evidence;
    EXPECT_EQ(swept.models[0].call, call);
    EXPECT_NEAR(e.value, alone.value, 4 * std::hypot(e.standard_error, alone.standard_error));
  }
  EXPECT_THAT(
      error_from([&] { sweep_subsets(context_, crashes, {"gaussian(accel ~ s(times) - times)"}); }),
      HasSubstr("straight part"));
}

TEST_F(EveryModel, CoefficientsAreAveragedBesideGroups) {
  const Sweep swept = sweep_subsets(
      context_, sleep_, {"gaussian(Reaction ~ Days + (Days | Subject))"}, {.target_error = kRough});
  ASSERT_EQ(swept.coefficients.size(), 2);
  EXPECT_EQ(swept.models[0].posterior[1].name, "Days");
  EXPECT_NEAR(swept.coefficients[1].mean,
              swept.models[0].probability * swept.models[0].posterior[1].mean, 0.01);
}

TEST_F(EveryModel, AListMixesKindsAndNamesABadOneOnAnyThreads) {
  const std::vector<std::string> calls{"gaussian(Reaction ~ Days)",
                                       "gaussian(Reaction ~ Days + (1 | Subject))",
                                       "normal(Reaction)",
                                       "gaussian(Reaction ~ (Days | Subject))",
                                       "student(Reaction ~ Days, df=unknown)",
                                       "beta(Reaction ~ (1 | Subject))"};
  const auto on = [&](int threads) {
    Context context({.device = Device::cpu, .threads = threads});
    return sweep_calls(context, sleep_, calls, {.target_error = kRough});
  };
  const Sweep one = on(1);
  const Sweep three = on(3);
  ASSERT_EQ(one.failed, 1);
  EXPECT_THAT(one.troubled.at(0).failure, HasSubstr("a beta response"));
  EXPECT_EQ(one.models[0].call, calls[3]);
  for (std::size_t i = 0; i < 5; ++i)
    EXPECT_EQ(one.models[i].log_evidence.value, three.models[i].log_evidence.value);
}

TEST_F(EveryModel, RepeatsByGroupTakeAnyModel) {
  for (const char* call : {"normal(Days)", "poisson(Days ~ (1 | Age))"}) {
    const Sweep swept =
        sweep_repeats(context_, quine_, {.call = call, .by = "Sex"}, {.target_error = kRough});
    EXPECT_EQ(swept.evaluated, 2);
    EXPECT_TRUE(swept.reliable) << call;
    EXPECT_NE(swept.models[0].log_evidence.value, swept.models[1].log_evidence.value);
  }
  EXPECT_THAT(error_from([&] { sweep_subsets(context_, quine_, {"normal(Days)"}); }),
              HasSubstr("only a regression"));
}

}  // namespace
}  // namespace cuelbo::test
