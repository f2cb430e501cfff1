#include <gmock/gmock.h>

#include "schema/result_json.hpp"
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

/// Normal data, under two true evidences, a lower bound and a model whose mean is optimised.
std::vector<Model> models_of_every_kind() {
  const std::vector<double> y = Approximation::mean_field(1).draw(60, 1);
  std::vector<Model> models = make_models(Table().add_numbers("y", y),
                                          {"normal(y)", "gaussian(y ~ 1)", "mixture(y, k=13)"});
  traced::Builder b("tuned mean");
  const traced::Value mean = b.tuned("mean", {0.0});
  const traced::Value sd = b.positive("sd");
  b.prior(sd, traced::half_normal(2));
  b.observe(traced::data("y", y), traced::normal(mean, sd));
  models.push_back(b.build());
  return models;
}

TEST(Compare, OnlyATrueEvidenceGetsAProbability) {
  const Comparison c = compare_on_cpu(models_of_every_kind());
  const double odds =
      std::exp(c.models[0].fit.log_evidence.value - c.models[1].fit.log_evidence.value);
  EXPECT_NEAR(c.models[0].probability, odds / (1 + odds), 1e-12);
  EXPECT_NEAR(c.models[1].probability, 1 / (1 + odds), 1e-12);
  EXPECT_EQ(std::max(c.models[0].log_bayes_factor, c.models[1].log_bayes_factor), 0);
  EXPECT_EQ(c.models[3].rank, 1);
  EXPECT_FALSE(c.reliable);
  EXPECT_THAT(c.notes, ElementsAre(HasSubstr("Rank 1 has no probability: parameters are optimised"),
                                   HasSubstr("Rank 4 has no probability: the figure is only a"),
                                   HasSubstr("among the other 2 models")));
  const json::Json models = json::describe(c)["models"];
  EXPECT_EQ(models[2]["evidence_kind"], "lower_bound");
  EXPECT_EQ(models[2]["log_bayes_factor"]["meaning"], "lower_bound");
  EXPECT_EQ(models[3]["evidence_kind"], "optimised");
  EXPECT_TRUE(models[3]["log_bayes_factor"]["meaning"].is_null());
  for (const std::size_t i : {2, 3})
    EXPECT_TRUE(models[i]["probability"].is_null() && models[i]["probability_se"].is_null());
}

TEST(Compare, AModelThatIsLeftAloneGetsNoProbability) {
  const Table table = Table().add_numbers("y", Approximation::mean_field(1).draw(60, 1));
  Context context({Device::cpu});
  const Comparison c =
      compare(context, make_models(table, {"vae(y)", "normal(y)"}), {.max_iterations = 2});
  EXPECT_EQ(c.models[0].evidence_kind, EvidenceKind::optimised);
  for (const ComparedModel& model : c.models) EXPECT_TRUE(std::isnan(model.probability));
  EXPECT_THAT(c.notes.back(), HasSubstr("no other model has a true evidence"));
  EXPECT_EQ(compare_on_cpu({make_model(table, "normal(y)")}).models[0].probability, 1);
}

TEST(Compare, ASweepGivesTheSameProbabilities) {
  const std::vector<Model> models = models_of_every_kind();
  const Comparison c = compare_on_cpu(models);
  Context context({Device::cpu});
  const Sweep s = sweep(context, models);
  EXPECT_FALSE(s.reliable);
  EXPECT_THAT(s.warnings, testing::Contains(HasSubstr("has no probability: parameters are")));
  for (const ComparedModel& compared : c.models) {
    const SweptModel& swept = s.models.at(compared.rank - 1);
    EXPECT_EQ(swept.evidence_kind, compared.evidence_kind);
    EXPECT_EQ(swept.log_evidence.lower_bound, compared.fit.log_evidence.lower_bound);
    EXPECT_THAT(swept.probability,
                testing::NanSensitiveDoubleNear(
                    compared.probability,
                    std::isnan(compared.probability) ? 0 : 6 * compared.probability_error));
  }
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
