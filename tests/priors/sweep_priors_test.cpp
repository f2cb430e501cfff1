// Priors in sweeps, and in their checkpoints.
#include <fstream>

#include "priors/priors.hpp"
#include "support/temp_dir.hpp"

namespace cuelbo::test {
namespace {

class SweptPriors : public PriorsOnCpu {
 protected:
  /// Each model's own call, fitted alone, gives its evidence.
  void expect_as_fitted(const Table& table, const Sweep& sweep) {
    EXPECT_EQ(sweep.failed, 0);
    for (const SweptModel& model : sweep.models) {
      SCOPED_TRACE(model.call);
      expect_same_evidence(model.log_evidence, fitted(table, model.call).log_evidence);
    }
  }

  std::filesystem::path stored(const std::string& name) {
    std::filesystem::copy(test_file("stored") / name, folder_.path());
    return folder_.path() / name;
  }
  static std::string bytes_in(const std::filesystem::path& path) {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  Table leuk_ = read_table(data_file("leuk.csv"));
  TempDir folder_;
};

TEST_F(SweptPriors, EachSubsetTakesThePriorsOfItsOwnParameters) {
  Subsets subsets{
      "gaussian(time ~ ag + log_wbc, priors=c(agpresent=cauchy(0, 20), "
      "log_wbc=normal(-1, 5), sigma=gamma(4, 0.1), shape=exponential(1)))"};
  subsets.likelihoods = {Likelihood::gaussian, Likelihood::gamma};
  const Sweep sweep = sweep_subsets(context_, leuk_, subsets);
  ASSERT_EQ(sweep.models.size(), 8);
  EXPECT_THAT(sweep.models,
              Contains(testing::Field(&SweptModel::call,
                                      "gamma(time ~ 1, priors=c(shape=exponential(1)))")));
  expect_as_fitted(leuk_, sweep);
}

TEST_F(SweptPriors, AWidenedPriorStaysWithTheModelsThatNeedIt) {
  Simulator draw(3);
  Numbers years(31);
  std::iota(years.begin(), years.end(), 1990);
  const Table table = xy_table(years, Simulator::each(years, [&](double year) {
                                 return std::pow(year - 2005, 2) + 20 * draw.normal();
                               }));
  const Sweep sweep = sweep_subsets(context_, table, {"gaussian(y ~ x + I(x^2))"});
  EXPECT_EQ(sweep.models[0].call, "gaussian(y ~ x + I(x^2))");
  expect_as_fitted(table, sweep);
}

TEST_F(SweptPriors, RepeatsTakeThem) {
  const Sweep sweep = sweep_repeats(
      context_, leuk_,
      {.call = "gamma(time ~ log_wbc, priors=c(shape=log_normal(1, 0.001)))", .by = "ag"});
  ASSERT_EQ(sweep.models.size(), 2);
  for (const SweptModel& model : sweep.models)
    EXPECT_NEAR(model.posterior.back().mean, std::numbers::e, 0.001 * std::numbers::e);
}

TEST_F(SweptPriors, ANameInNoModelIsRefused) {
  const std::string call = "gamma(time ~ log_wbc, priors=c(phi=exponential(1)))";
  EXPECT_THAT(error_from([&] { return sweep_subsets(context_, leuk_, {call}); }),
              HasSubstr("'phi'"));
  EXPECT_THAT(
      error_from([&] { return sweep_repeats(context_, leuk_, {.call = call, .by = "ag"}); }),
      HasSubstr("'phi'"));
  EXPECT_THAT(sweep_calls(context_, leuk_, {call}).models[0].failure, HasSubstr("'phi'"));
}

TEST_F(SweptPriors, ConflictsAreNamed) {
  const Sweep sweep = sweep_subsets(context_, read_table(data_file("sleepstudy.csv")),
                                    {"gaussian(Reaction ~ Days, prior_scale=2.5)"});
  EXPECT_THAT(sweep.warnings, Contains(HasSubstr("'(Intercept)', Normal(0, 2.5), conflicts")));
  const Sweep hidden =
      sweep_subsets(context_, read_table(data_file("sleepstudy.csv")),
                    {"gaussian(Reaction ~ Days, priors=c(Days=normal(-80, 0.1)))"}, {.top = 1});
  EXPECT_THAT(hidden.models.at(0).terms, testing::IsEmpty());
  EXPECT_THAT(hidden.warnings, Contains(HasSubstr("'Days', Normal(-80, 0.1) per unit, conflicts")));
}

TEST_F(SweptPriors, AnOldCheckpointIsLeftWholeUnlessItsPriorsAreGiven) {
  const std::filesystem::path path = stored("checkpoint-1");
  const std::string before = bytes_in(path);
  for (const char* call : {"gamma(time ~ ag + log_wbc)",
                           "gamma(time ~ ag + log_wbc, priors=c(shape=exponential(2)))"}) {
    EXPECT_THAT(error_from([&] { return resume_stored_sweep(context_, path, call); }),
                HasSubstr("add priors=c(shape=exponential(1))"));
    EXPECT_EQ(bytes_in(path), before);
  }
  EXPECT_EQ(resume_stored_sweep(context_, path).resumed, 4);
}

TEST_F(SweptPriors, OldCheckpointsOfRepeatsResume) {
  const auto resumed = [&](const std::filesystem::path& path, const std::string& call) {
    return sweep_repeats(context_, leuk_, {.call = call, .by = "ag"}, {.checkpoint = path}).resumed;
  };
  const std::filesystem::path negbin = stored("checkpoint-1-negbin");
  EXPECT_THAT(error_from([&] { return resumed(negbin, "negbin(time~log_wbc, prior_scale=5)"); }),
              HasSubstr("add priors=c(phi=exponential(1))"));
  EXPECT_EQ(
      resumed(negbin, "negbin(time~log_wbc, priors = c(phi = exponential(1)), prior_scale=5)"), 2);
  EXPECT_EQ(resumed(stored("checkpoint-1-gaussian"), "gaussian(time ~ log_wbc)"), 2);
}

TEST_F(SweptPriors, ANewCheckpointKeepsItsPriorsToo) {
  const std::filesystem::path path = folder_.path() / "new";
  const std::string call = "gamma(time ~ ag + log_wbc)";
  EXPECT_EQ(resume_stored_sweep(context_, path, call).resumed, 0);
  EXPECT_EQ(resume_stored_sweep(context_, path, call).resumed, 4);
  EXPECT_THAT(error_from([&] { return resume_stored_sweep(context_, path); }),
              HasSubstr("it is of other"));
}

}  // namespace
}  // namespace cuelbo::test
