#include <gmock/gmock.h>

#include <fstream>
#include <set>

#include "support/data.hpp"
#include "support/errors.hpp"
#include "support/problems.hpp"
#include "support/temp_dir.hpp"
#include "support/user_models.hpp"

namespace cuelbo::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

class Spaces : public testing::Test {
 protected:
  Sweep all(const Subsets& subsets) {
    return sweep_subsets(context_, quine_, subsets, {.top = 1000});
  }

  Context context_{{Device::cpu}};
  Table quine_ = read_table(data_file("quine.csv"));
};

TEST_F(Spaces, AnInteractionNeedsItsParts) {
  // The down-sets of the subsets of three things, less the one without an intercept.
  EXPECT_EQ(all({"gaussian(Days ~ Eth * Sex * Age)"}).evaluated, 19);
  std::set<std::vector<std::string>> found;
  for (const SweptModel& m :
       all({.call = "gaussian(Days ~ Eth * Age + Sex + Lrn)", .force = {"Age:Eth"}, .max_terms = 4})
           .models)
    found.insert(m.terms);
  EXPECT_THAT(found, ElementsAre(ElementsAre("Eth", "Age", "Eth:Age"),
                                 ElementsAre("Eth", "Age", "Lrn", "Eth:Age"),
                                 ElementsAre("Eth", "Age", "Sex", "Eth:Age")));
  const Sweep searched = all({.call = "gaussian(Days ~ Eth * Sex * Age)", .search = 100});
  EXPECT_EQ(searched.evaluated, 19);
  EXPECT_FALSE(searched.search);
}

TEST_F(Spaces, ModelPriorsWeighSizes) {
  const auto prior_odds = [&](const ModelPrior& prior) {
    Values by_size(4);
    for (const SweptModel& m :
         all({.call = "gaussian(Days ~ Eth + Sex + Lrn, prior=g)", .model_prior = prior}).models) {
      by_size[m.terms.size()] = m.probability / std::exp(m.log_evidence.value);
    }
    return Values{by_size[1] / by_size[0], by_size[2] / by_size[0], by_size[3] / by_size[0]};
  };
  const auto near = [](const Values& expected) {
    return testing::Pointwise(testing::DoubleNear(1e-12), expected);
  };
  EXPECT_THAT(prior_odds({}), near({1, 1, 1}));
  EXPECT_THAT(prior_odds(ModelPrior::bernoulli(0.2)), near({0.25, 0.0625, 0.015625}));
  EXPECT_THAT(prior_odds(ModelPrior::beta_binomial()), near({1 / 3.0, 1 / 3.0, 1}));
}

TEST_F(Spaces, AGridMultipliesTheSubsets) {
  const Sweep s = all({.call = "poisson(Days ~ Eth)",
                       .force_all = true,
                       .likelihoods = {Likelihood::poisson, Likelihood::negbin},
                       .prior_scales = {2, 20}});
  EXPECT_EQ(s.evaluated, 4);
  EXPECT_EQ(s.models[0].call, "negbin(Days ~ Eth, prior_scale=2)");
}

TEST_F(Spaces, BadRequestsAreRefused) {
  const auto refusal = [&](const Subsets& subsets) {
    return error_from([&] { return all(subsets); });
  };
  EXPECT_THAT(refusal({"poisson(Days ~ Eth)", {"Sex"}}), HasSubstr("cannot force 'Sex'"));
  EXPECT_THAT(refusal({"poisson(Days ~ Eth * Sex)", {"Eth:Sex"}, false, 2}),
              HasSubstr("max_terms must be from 3"));
  EXPECT_THAT(refusal({"poisson(Days ~ 0 + Eth + Sex)", {"Sex"}}),
              HasSubstr("first factor must be forced"));
  EXPECT_THAT(refusal({.call = "poisson(Days ~ Eth)",
                       .likelihoods = {Likelihood::poisson, Likelihood::gaussian}}),
              HasSubstr("another scale"));
  EXPECT_THAT(refusal({.call = "poisson(Days ~ Eth)", .model_prior = ModelPrior::bernoulli(1)}),
              HasSubstr("between 0 and 1"));
  EXPECT_THAT(refusal({"gaussian(Days ~ Eth:Sex + Eth:Lrn)"}),
              HasSubstr("add 'Eth' to the formula"));
  EXPECT_THAT(error_from([&] {
                return sweep_repeats(context_, quine_,
                                     {.call = "poisson(Days ~ Age)", .by = "Age"});
              }),
              HasSubstr("the column of groups"));
  EXPECT_THAT(error_from([&] {
                return sweep_repeats(context_, quine_, {"gaussian(log1p(Days) ~ Age)", {"Days"}});
              }),
              HasSubstr("give a plain column"));
}

TEST_F(Spaces, SixtyTermsAreSearchedAndNotListed) {
  constexpr std::size_t kRows = 200;
  Table wide;
  Values y = Approximation::mean_field(1).draw(kRows, 99);
  for (std::uint64_t j = 0; j < 60; ++j) {
    const Values x = Approximation::mean_field(1).draw(kRows, j);
    for (std::size_t i = 0; j % 20 == 7 && i < kRows; ++i) y[i] += x[i];
    wide.add_numbers("x" + std::to_string(j), x);
  }
  wide.add_numbers("y", y);
  Subsets subsets{.call = "gaussian(y ~ ., prior=g)", .model_prior = ModelPrior::beta_binomial()};
  EXPECT_THAT(error_from([&] { return sweep_subsets(context_, wide, subsets); }),
              HasSubstr("1.15e+18 models, and a sweep lists at most 4194304. Search"));
  subsets.search = 5000;
  const Sweep s = sweep_subsets(context_, wide, subsets);
  EXPECT_THAT(s.models[0].terms, ElementsAre("x7", "x27", "x47"));
  EXPECT_GT(s.search.value().explored, s.models[0].probability);
  EXPECT_TRUE(s.reliable);
  for (const std::int64_t too_few : {2, 74, 150}) {
    subsets.search = too_few;
    EXPECT_FALSE(sweep_subsets(context_, wide, subsets).reliable) << too_few;
  }
}

TEST_F(Spaces, AFailureInAListIsNamedAndTheRestAreRanked) {
  const TempDir folder;
  const auto path =
      folder.write("models",
                   "\xEF\xBB\xBF# counts\r\n\r\nnegbin(Days ~ Sex) # first\r\n negbin(Days ~ "
                   "Ethh)\r\n\"negbin(Days ~ Eth)\"\r\n=1+1\r\n");
  const Sweep s = sweep_calls(context_, quine_, read_calls(path), {.csv = folder.path() / "csv"});
  EXPECT_EQ(s.failed, 2);
  EXPECT_FALSE(s.reliable);
  EXPECT_EQ(s.models[0].call, "negbin(Days ~ Eth)");
  EXPECT_THAT(s.troubled[0].failure, HasSubstr("did you mean 'Eth'"));
  EXPECT_NEAR(s.inclusion[0].probability + s.inclusion[1].probability, 1, 1e-12);
  std::ostringstream text;
  text << std::ifstream(folder.path() / "csv").rdbuf();
  EXPECT_THAT(text.str(), HasSubstr("4,\"'=1+1\",\"\",\"\",failed,"));
}

TEST_F(Spaces, OneModelOverGroupsOrResponses) {
  const Table table = Table()
                          .add_text("g", {"b", "a", "b", "a", "b", "a", "b", "a", "c"})
                          .add_numbers("x", {1, 2, 3, 5, 4, 7, 9, 6, 1})
                          .add_numbers("u", {1, 0, 4, 2, 3, 5, 9, 3, 2})
                          .add_numbers("v", {2, 2, 0, 1, 1, 0, 0, -1, 3});
  const Sweep groups = sweep_repeats(context_, table, {.call = "poisson(u ~ . - v)", .by = "g"});
  const Table only_b = Table().add_numbers("x", {1, 3, 4, 9}).add_numbers("u", {1, 4, 3, 9});
  EXPECT_FALSE(groups.ranked);
  EXPECT_EQ(groups.models[1].group, "b");
  EXPECT_NEAR(groups.models[1].log_evidence.value,
              fit(context_, make_model(only_b, "poisson(u ~ x)")).log_evidence.value,
              4 * std::hypot(0.0045, 0.003));
  EXPECT_THAT(groups.models[2].failure, HasSubstr("constant"));
  EXPECT_EQ(
      sweep_repeats(context_, table, {.call = "poisson(u ~ . - v - g)", .by = "g"}).models[1].call,
      "poisson(u ~ x)");

  const Sweep responses = sweep_repeats(context_, table, {"poisson(u ~ . - g)", {"u", "v"}});
  EXPECT_EQ(responses.models[0].call, "poisson(u ~ x)");
  EXPECT_THAT(responses.models[1].failure, HasSubstr("column 'v', row 8"));
}

TEST_F(Spaces, UsersModelsAreRankedBesideBuiltInOnes) {
  const PlainRegression r = random_regression({Likelihood::logistic}, 50, 2);
  Callback broken = callback_of(
      [](const Values&) -> Density { throw std::domain_error("the solver diverged"); }, 1);
  const Sweep s = sweep(context_, {r.model(), make_callback_model(broken), traced_logistic(r)});
  EXPECT_TRUE(s.ranked);
  EXPECT_NEAR(s.models[0].probability, 0.5, 4 * s.models[0].probability_error);
  EXPECT_EQ(s.models[2].failure, "the solver diverged");
  EXPECT_THAT(s.warnings, Contains(HasSubstr("1 of 3 models failed")));
  EXPECT_THAT(s.findings, ElementsAre(testing::Field(&Finding::code, "failed_models")));
  EXPECT_EQ(s.models[0].log_evidence.method, Evidence::Method::importance);
}

}  // namespace
}  // namespace cuelbo::test
