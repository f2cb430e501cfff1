#include "cli/program.hpp"

namespace cuelbo::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

TEST_F(Program, FitsSavesAndEstimates) {
  const auto fit = json({"fit", pima_, kPimaSmall, "--save", file("fit"), "--seed", "010"});
  for (const char* key :
       {"/seconds", "/iterations", "/elbo/se", "/iw_bound/k", "/iw_bound/value",
        "/log_evidence/pareto_k", "/log_evidence/ess", "/posterior/4/sd", "/trace/0"}) {
    EXPECT_TRUE(fit.at(nlohmann::json::json_pointer(key)).is_number()) << key;
  }
  EXPECT_EQ(fit["format"], 1);
  EXPECT_EQ(fit["device"], "cpu");
  EXPECT_EQ(fit["precision"], "f64");
  EXPECT_EQ(fit["seed"], 10);
  EXPECT_EQ(fit["model"], kPimaSmall);
  EXPECT_EQ(fit["rows"], 532);
  EXPECT_EQ(fit["converged"], true);
  EXPECT_EQ(fit["log_evidence"]["reliable"], true);
  EXPECT_EQ(fit["posterior"][0]["name"], "(Intercept)");

  const auto e = json({"estimate", pima_, kPimaSmall, "--q", file("fit"), "--bound", "iw", "--k",
                       "500", "--precision", "f32"});
  EXPECT_NEAR(e["bound"]["value"], kPimaSmallEvidence, 4 * e["bound"]["se"].get<double>());
  EXPECT_EQ(e["gradient"].size(), 20);
  expect_refusal({"estimate", pima_, kPimaLarge, "--q", file("fit")}, "unknowns are not those");
  expect_refusal({"estimate", pima_, kPimaSmall, "--q", file("fit"), "--samples", "1e30"},
                 "--samples");
}

TEST_F(Program, ReducesAColumnOfLogWeights) {
  const auto light = json({"weights", data_file("log_weights.csv"), "light", "--k", "50"});
  EXPECT_NEAR(light["log_evidence"]["pareto_k"], 0.15235, 1e-5);
  EXPECT_EQ(light["iw_bound"]["k"], 50);
  EXPECT_LT(light["elbo"]["value"], light["iw_bound"]["value"]);

  const std::string path =
      folder_.write("w.csv", "a;b\n-Inf;0\n-inf;NaN\n0;1\n1,0986122886681098;2\n");
  const auto zeros = json({"weights", path, "a"});
  EXPECT_NEAR(zeros["log_evidence"]["value"], 0, 1e-15);
  EXPECT_TRUE(zeros["elbo"]["value"].is_null());
  EXPECT_THAT(run({"weights", path, "a"}).out, ContainsRegex("ELBO +-inf"));
  expect_refusal({"weights", path, "b"}, "column 'b', row 2");
  expect_refusal({"weights", path, "a", "--k", "3"}, "not a multiple");
}

TEST_F(Program, ComparesInTheOrderGivenAndPrintsByRank) {
  const auto models = json({"compare", pima_, kPimaLarge, kPimaSmall})["models"];
  EXPECT_NEAR(models[0]["log_evidence"]["value"], kPimaLargeEvidence, 0.005);
  EXPECT_NEAR(models[1]["probability"], 0.9324, 0.001);
  const Result text = run({"compare", pima_, kPimaLarge, kPimaSmall});
  EXPECT_THAT(text.out, ContainsRegex("1 +-257.23 +0.00.*\n2 +-259.86 +0.00"));
  EXPECT_THAT(text.out, HasSubstr("Normal(0, 10)"));
  EXPECT_EQ(text.err, "");
}

TEST_F(Program, ComparesEstimators) {
  const auto rows = json({"variance", pima_, kPimaSmall, "--gradient", "reparam,stl,dreg", "--k",
                          "1,10", "--sampling", "iid", "--repeats", "20"})["rows"];
  ASSERT_EQ(rows.size(), 5);
  EXPECT_EQ(rows[1]["gradient"], "stl");
  EXPECT_EQ(rows[4]["samples"], 1020);
  EXPECT_LT(rows[1]["variance"], rows[0]["variance"].get<double>() / 50);
  for (const char* key : {"k", "snr", "seconds", "bias", "cost"})
    EXPECT_TRUE(rows[0][key].is_number());
  EXPECT_THAT(run({"variance", pima_, kPimaSmall, "--k", "1", "--gradient", "reparam"}).out,
              HasSubstr("antithetic draws do not help"));
}

TEST_F(Program, TakesEveryBoundsSettings) {
  const auto fit =
      json({"fit", pima_, kPimaSmall, "--family", "meanfield", "--gap", "--save", file("fit")});
  EXPECT_NEAR(fit["gap"]["family"]["value"],
              kPimaSmallEvidence - fit["elbo"]["value"].get<double>(), 0.02);
  const auto with = [&](Arguments more) {
    more.insert(more.begin(), {"estimate", pima_, kPimaSmall, "--q", file("fit")});
    return more;
  };
  EXPECT_EQ(json(with({"--bound", "beta", "--beta", "0.5"}))["bound"]["meaning"],
            "training_objective");
  EXPECT_EQ(json(with({"--bound", "renyi", "--k", "10", "--curve"}))["curve"].size(), 5);
  EXPECT_GT(json(with({"--split"}))["parts"]["kl_to_prior"]["value"], 0);
  expect_refusal(with({"--k", "8", "--gradient", "stl"}), "use dreg");
  expect_refusal(with({"--k", "64", "--samples", "1000"}), "not a multiple of k");
  expect_refusal(with({"--alpha", "0.2"}), "does not apply");
  expect_refusal(with({"--scrambles", "4"}), "needs --sampling rqmc");
}

TEST_F(Program, DropsMissingRowsOnlyOnRequest) {
  const std::string data = folder_.write("d.csv", "y,a,b\n1,2,1\n0,NA,3\n3,1,\n2,5,4\n4,3,9\n");
  expect_refusal({"fit", data, "poisson(y ~ a)"}, "row 2");
  const auto models =
      json({"compare", data, "poisson(y ~ a)", "poisson(y ~ b)", "--drop-missing"})["models"];
  EXPECT_EQ(models[0]["rows"], 3);
  EXPECT_EQ(models[1]["dropped_rows"], 2);
}

TEST_F(Program, BadInputNamesItsCause) {
  expect_refusal({}, "Usage");
  expect_refusal({"fit", file("absent.csv"), kPimaSmall}, "absent.csv");
  expect_refusal({"fit", pima_, "logistic(type ~ glucose)"}, "glucose");
  expect_refusal({"fit", pima_, "logistic(type ~ glu +)"}, "^");
  expect_refusal({"fit", pima_, "poisson(bmi ~ glu)"}, "row 1");
  expect_refusal({"fit", pima_, kPimaSmall, "--family", "fancy"}, "'meanfield', 'fullrank'");
  expect_refusal({"fit", pima_, kPimaSmall, "--seed", "-1"}, "--seed");
  expect_refusal({"fit", pima_, kPimaSmall, "--save", file("no/fit")}, "folder does not exist");
  expect_refusal({"fit", pima_, kPimaSmall, "--save", ""}, "name is empty");
  expect_refusal({"compare", pima_, kPimaSmall}, "error: MODEL");
  expect_refusal({"compare", pima_, "gaussian(bmi ~ glu)", "gaussian(log(bmi) ~ glu)"},
                 "observations differ");
  const std::string data = folder_.write("d.csv", "y\n1\n2\n");
  expect_refusal({"fit", data, "poisson(y ~ 1)", "--save", data}, "it is the data file");
}

TEST_F(Program, NeverFallsBackFromAGpuThatWasAskedFor) {
  const auto listed = json({"devices", "--device", "auto"});
  const bool has_gpu = listed["devices"][1]["usable"];
  EXPECT_EQ(listed["device"], has_gpu ? "cuda" : "cpu");
  if (!has_gpu) expect_refusal({"fit", pima_, kPimaSmall, "--device", "cuda"}, "no usable GPU", 1);
}

}  // namespace
}  // namespace cuelbo::test
