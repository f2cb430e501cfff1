#include <gmock/gmock.h>

#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <numbers>

#include "base/random.hpp"
#include "data/table_data.hpp"
#include "support/platforms.hpp"
#include "support/problems.hpp"
#include "support/temp_dir.hpp"

namespace cuelbo::test {
namespace {

using Terms = std::vector<std::string>;

nlohmann::json reference_for(const char* key) {
  return nlohmann::json::parse(std::ifstream(data_file("reference_values.json")))[key];
}

using SweepOn = OnPlatform;

TEST_P(SweepOn, AllPimaModels) {
  const nlohmann::json truth = reference_for("pima_subsets");
  std::map<Terms, double> evidence;
  for (const auto& model : truth["all"])
    evidence[model["terms"].get<Terms>()] = model["log_evidence"];
  const Table pima = read_table(data_file("pima.csv"));
  const TempDir folder;
  const Sweep s = sweep_subsets(context(), pima, {"logistic(type ~ ., prior_scale=10)"},
                                {.csv = folder.path() / "all.csv"});
  EXPECT_EQ(s.evaluated, 128);
  EXPECT_TRUE(s.reliable);
  for (std::size_t rank = 0; rank < 10; ++rank) {
    const Evidence& e = s.models.at(rank).log_evidence;
    EXPECT_EQ(s.models[rank].terms, truth["top"][rank]["terms"].get<Terms>());
    EXPECT_NEAR(e.value, evidence[s.models[rank].terms], 4 * std::hypot(e.standard_error, 0.0003));
    EXPECT_LT(e.standard_error, 0.0045);
  }
  for (const Inclusion& own : s.inclusion)
    EXPECT_NEAR(own.probability, truth["inclusion"][own.term], 4 * own.standard_error + 2e-4);

  const Table rows = read_table(folder.path() / "all.csv");
  const Values& all = rows.data().numbers("log_evidence");
  ASSERT_EQ(all.size(), 128);
  Values sorted;
  for (const auto& entry : evidence) sorted.push_back(entry.second);
  std::ranges::sort(sorted, std::greater());
  EXPECT_THAT(all, testing::Pointwise(testing::DoubleNear(0.05), sorted));
}

TEST_P(SweepOn, WideDesignsAgreeWithSingleFits) {
  constexpr int kColumns = 70;
  detail::Random random(1, detail::Purpose::reference);
  Values column(slow() ? 200 : 1500);
  Table table;
  Terms forced;
  for (int j = 0; j < kColumns; ++j) {
    for (double& x : column) x = random.normal();
    table.add_numbers(forced.emplace_back("x" + std::to_string(j)), column);
  }
  for (double& y : column) y = std::round(std::exp(3 + 0.1 * y + 0.2 * random.normal()));
  table.add_numbers("y", column);
  forced.pop_back();
  Context host({Device::cpu});
  for (const std::string likelihood : {"gaussian", "poisson"}) {
    if (slow() && likelihood == "poisson") continue;
    const Sweep s = sweep_subsets(context(), table, {likelihood + "(y ~ .)", forced});
    ASSERT_EQ(s.models.size(), 2);
    for (const SweptModel& own : s.models) {
      const Evidence& e = own.log_evidence;
      const Evidence alone = fit(host, make_model(table, own.call)).log_evidence;
      EXPECT_NEAR(e.value, alone.value, 4 * std::hypot(e.standard_error, alone.standard_error));
      EXPECT_EQ(e.samples == 0, likelihood == "gaussian");
    }
  }
}

TEST_P(SweepOn, UsCrimeUnderTheGPrior) {
  const nlohmann::json truth = reference_for("uscrime_g_prior");
  const Table crime = read_table(data_file("uscrime.csv"));
  for (const std::int64_t search : {0, 1500}) {
    const Sweep s =
        sweep_subsets(context(), crime, {.call = "gaussian(y ~ ., prior=g)", .search = search});
    EXPECT_EQ(s.evaluated, search > 0 ? search : 32768);
    EXPECT_EQ(s.search.has_value(), search > 0);
    EXPECT_TRUE(s.bayes_factors);
    for (std::size_t rank = 0; rank < 10; ++rank) {
      EXPECT_EQ(s.models.at(rank).terms, truth["top"][rank]["terms"].get<Terms>());
      EXPECT_NEAR(s.models[rank].log_evidence.value, truth["top"][rank]["log_bayes_factor"], 1e-7);
    }
    if (search > 0) continue;
    for (const Inclusion& own : s.inclusion)
      EXPECT_NEAR(own.probability, truth["inclusion"][own.term], 1e-7);
  }
}

// The batched kernels against the general path, which has its own tests against the truth.
TEST_P(SweepOn, EveryLikelihoodAgreesWithAFullFit) {
  std::vector<Model> models;
  models.reserve(kVariants.size());
  for (const Variant& variant : kVariants)
    models.push_back(random_regression(variant, 203, 2).model());
  const Sweep s = sweep(context(), models, {.target_error = slow() ? 0.02 : 0.003});
  EXPECT_FALSE(s.ranked);
  Context cpu({Device::cpu});
  for (std::size_t i = 0; i < models.size(); ++i) {
    SCOPED_TRACE(name(kVariants[i].likelihood));
    const Fit f = fit(cpu, models[i]);
    const SweptModel& m = s.models.at(i);
    EXPECT_EQ(m.status, ModelStatus::ok);
    EXPECT_NEAR(m.log_evidence.value, f.log_evidence.value,
                4 * std::hypot(m.log_evidence.standard_error, f.log_evidence.standard_error));
    EXPECT_NEAR(m.elbo, f.elbo.value, 0.02 + 4 * m.elbo_error);
    ASSERT_EQ(m.posterior.size(), f.posterior.size());
    for (std::size_t j = 0; j < f.posterior.size(); ++j) {
      EXPECT_EQ(m.posterior[j].name, f.posterior[j].name);
      EXPECT_NEAR(m.posterior[j].mean, f.posterior[j].mean, 0.05 * f.posterior[j].sd);
      EXPECT_NEAR(m.posterior[j].sd / f.posterior[j].sd, 1, 4 / std::sqrt(2048.0));
    }
  }
}

// In a few rows the extra's posterior is skewed, and may reach all the way to the Poisson limit.
TEST_P(SweepOn, AnExtraInFewRowsMatchesQuadrature) {
  std::vector<PlainRegression> plains;
  std::vector<Model> models;
  for (std::uint64_t seed = 1; seed <= (slow() ? 1U : 6U); ++seed) {
    for (const Likelihood likelihood : {Likelihood::negbin, Likelihood::gamma}) {
      plains.push_back(random_regression({likelihood}, 8 + 4 * seed, 1, seed));
      models.push_back(plains.back().model());
    }
  }
  const Sweep s = sweep(context(), models);
  for (std::size_t i = 0; i < models.size(); ++i) {
    const double truth =
        log_integral([&](const Values& z) { return plains[i](z).value; }, {-4, -6}, {4, 14}, 120);
    const Evidence& e = s.models.at(i).log_evidence;
    EXPECT_TRUE(e.reliable) << i;
    EXPECT_NEAR(e.value, truth, 4 * e.standard_error) << i;
    EXPECT_LT(s.models[i].elbo, truth) << i;
  }
}

INSTANTIATE_TEST_SUITE_P(On, SweepOn, testing::ValuesIn(platforms()), platform_name);

// Whatever its effort, each model's error must be honest, and its call must give the same model.
TEST(SweepAccuracy, EveryRowAgreesWithAFitOfItsCall) {
  Context context({Device::cpu});
  for (const auto& [file, call] :
       {std::pair{"insurance.csv",
                  "poisson(Claims ~ District + Group + Age + offset(log(Holders)))"},
        {"quine.csv", "negbin(Days ~ Eth * Age, standardize=false)"},
        {"leuk.csv", "gamma(time ~ ag * log_wbc)"},
        {"stackloss.csv", "student(stack_loss ~ .)"},
        {"stackloss.csv", "gaussian(stack_loss ~ ., standardize=false)"},
        {"stackloss.csv", "gaussian(stack_loss ~ ., prior_scale=3, standardize=false)"},
        {"stackloss.csv", "gaussian(stack_loss ~ ., prior=g, standardize=false)"},
        {"menarche.csv", "probit(Menarche ~ Age + I(Age^2), trials=Total, standardize=false)"}}) {
    const Table table = read_table(data_file(file));
    const Sweep s = sweep_subsets(context, table, {call}, {.top = 100});
    EXPECT_TRUE(s.reliable) << call;
    std::map<std::string, double> averaged;
    for (const SweptModel& m : s.models) {
      const Fit f = fit(context, make_model(table, m.call), {.target_error = 0.005});
      EXPECT_NEAR(m.log_evidence.value, f.log_evidence.value,
                  4.5 * std::hypot(m.log_evidence.standard_error, f.log_evidence.standard_error))
          << m.call;
      EXPECT_LT(m.elbo, m.log_evidence.value + 4 * m.elbo_error) << m.call;
      for (std::size_t j = 0; j < f.posterior.size(); ++j) {
        averaged[f.posterior[j].name] += m.probability * f.posterior[j].mean;
        EXPECT_NEAR(m.posterior.at(j).sd / f.posterior[j].sd, 1, 0.1) << m.call;
      }
    }
    for (const AveragedCoefficient& c : s.coefficients)
      EXPECT_NEAR(c.mean, averaged[c.name], 0.05 * c.sd) << call << c.name;
  }
}

// With more columns than rows, sigma's posterior reaches down to 0.
TEST(SweepAccuracy, AWideLinearModelNeedsNoDraws) {
  // The rows of the design, with its intercept, are orthogonal: y is N(0, (sigma^2 + 4) I).
  const Table table = Table()
                          .add_numbers("a", {1, -1})
                          .add_numbers("b", {1, -1})
                          .add_numbers("c", {1, 1})
                          .add_numbers("y", {0.5, 2});
  const auto log_joint = [](const Values& t) {
    const double variance = std::exp(2 * t[0]) + 4;
    return -std::log(2 * std::numbers::pi * variance) - 4.25 / (2 * variance) + t[0] -
           std::exp(2 * t[0]) / 2 + 0.5 * std::log(2 / std::numbers::pi);
  };
  Context context({Device::cpu});
  const SweptModel wide =
      sweep_calls(context, table, {"gaussian(y ~ ., prior_scale=1, standardize=false)"}).models[0];
  const Evidence& e = wide.log_evidence;
  EXPECT_EQ(e.samples, 0);
  // Its q can be any that a mean-field one can.
  EXPECT_GT(wide.elbo, fit(context, make_model(table, wide.call),
                           {.family = Family::mean_field, .target_error = 0.05})
                           .elbo.value);
  EXPECT_LT(wide.elbo, e.value);
  EXPECT_NEAR(e.value, log_integral(log_joint, {-30}, {5}, 4000), e.standard_error + 1e-9);
}

TEST(SweepAccuracy, DuplicateColumns) {
  const Table table = Table()
                          .add_numbers("a", {1, 2, 3, 4, 5})
                          .add_numbers("b", {1, 2, 3, 4, 5})
                          .add_numbers("y", {1, 3, 2, 5, 4});
  Context context({Device::cpu});
  const SweptModel both =
      sweep_calls(context, table, {"gaussian(y ~ a + b, prior_scale=2)"}).models[0];
  EXPECT_NEAR(both.log_evidence.value, -11.692396, 4 * both.log_evidence.standard_error + 1e-6);
  EXPECT_NEAR(both.posterior[1].mean, 0.587, 0.005);
  EXPECT_NEAR(both.posterior[2].sd, 1.464, 0.005);

  const Sweep s = sweep_subsets(context, table, {"gaussian(y ~ a + b, prior=g)"});
  EXPECT_EQ(s.failed, 1);
  EXPECT_THAT(s.troubled.at(0).failure, testing::HasSubstr("collinear"));
  EXPECT_NEAR(s.models[0].log_evidence.value, 0.628400, 1e-6);
  EXPECT_TRUE(s.models[0].too_close_to_next);
  EXPECT_NEAR(s.inclusion[0].probability, 1 / (2 + std::exp(-0.6284)), 1e-6);
}

}  // namespace
}  // namespace cuelbo::test
